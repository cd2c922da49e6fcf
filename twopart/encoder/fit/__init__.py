"""Fits each transform and model to a stream, and prices it."""
