"""What kernels are made of, and how their machine code is built and loaded."""
