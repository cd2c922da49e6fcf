"""Formulas and quantisers. No coder is imported here."""
