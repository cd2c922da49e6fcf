"""Reversible maps on elements: a palette for labels, prediction for numbers."""
