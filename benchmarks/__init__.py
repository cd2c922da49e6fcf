"""Benchmarks of twopart against its peers. `python -m benchmarks --help` lists the suites."""
