"""Searches for factors in floats, and their rounding to rationals."""
