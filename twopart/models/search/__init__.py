"""How the encoder finds a short hypothesis. Nothing here is part of the format."""
