"""The kernels of cone geometry and of the exact search."""
