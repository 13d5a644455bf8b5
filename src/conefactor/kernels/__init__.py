"""Every compiled kernel, and what compiles and runs them. Kernels take arrays and numbers."""
