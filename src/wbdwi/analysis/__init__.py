"""Computation on volumes, with no file access."""
