"""Other packages' objects as numpy arrays. One is taken only if it loses nothing but labels."""
