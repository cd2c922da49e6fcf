"""The context model: for each bit plane, a pruned tree over earlier bits, a level a leaf."""
