"""The nonnegative rank: blocks, lower bounds, and the interval that they narrow."""
