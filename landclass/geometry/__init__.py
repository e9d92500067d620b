"""Geometry: control points, warping, areas and co-registration."""
