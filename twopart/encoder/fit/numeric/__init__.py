"""Fits the numeric model: first a rough estimate from a few strips, then real passes."""
