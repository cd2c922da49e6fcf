"""Entropy coders. They know probabilities, not models."""
