"""The ways to hold X. Each is a ``Matrix``."""
