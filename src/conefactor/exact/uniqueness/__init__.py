"""Whether a factorization is the only one of its size."""
