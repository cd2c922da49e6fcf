"""The .2p container: frames, checksums and the index. docs/format.md is its specification."""
