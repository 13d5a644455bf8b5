"""Online NMF: components learnt from one batch of rows at a time."""
