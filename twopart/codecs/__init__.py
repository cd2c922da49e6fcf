"""Codecs for chunked stores. Zarr and numcodecs find them through entry points."""
