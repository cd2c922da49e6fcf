"""Hypotheses: how each is fitted, written as part one, and used to code part two."""
