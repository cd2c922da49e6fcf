"""Entropy coders. They are given probabilities, and know nothing of the models that make them."""
