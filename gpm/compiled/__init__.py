"""What all compiled kernels share: the compiler's settings, vectors, and tables of scores."""
