"""Accuracy: error matrices, intervals, area estimates and sample design, on plain arrays."""
