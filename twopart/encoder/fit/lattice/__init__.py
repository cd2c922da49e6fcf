"""Finds the grid that elements lie on, if there is one."""
