"""Reversible maps on bytes that turn repeats into something contexts can see."""
