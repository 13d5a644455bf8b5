"""X on the GPU. These modules need CuPy."""
