"""Output files: GeoTIFFs, sidecars and tables, and how they replace earlier ones."""
