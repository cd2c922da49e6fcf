"""Bytes, bitarrays, arrays, streams and records, in and out."""
