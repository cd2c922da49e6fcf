"""Fits the context model: templates, trees, levels, and the decoder that they will run on."""
