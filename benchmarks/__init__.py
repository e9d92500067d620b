"""Benchmarks on synthetic and public scenes. Run them with `make bench`."""
