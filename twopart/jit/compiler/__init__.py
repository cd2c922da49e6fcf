"""Builds the machine code. It runs in a checkout and when a wheel is made, and no wheel has it."""
