"""Recognising and checking what callers bring."""
