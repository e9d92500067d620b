"""Parcels and segments: groups of pixels that get one class each."""
