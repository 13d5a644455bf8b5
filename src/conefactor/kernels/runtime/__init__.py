"""How CPU kernels are written, compiled, cached and spread over threads."""
