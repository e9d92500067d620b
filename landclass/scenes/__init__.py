"""Scenes: opening rasters and products as named bands on a grid."""
