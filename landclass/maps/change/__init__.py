"""Comparing class maps of several dates: their classes, their common ground and its transitions."""
