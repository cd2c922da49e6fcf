"""What kernels are made of: the decorators, machine-word operations and vectors."""
