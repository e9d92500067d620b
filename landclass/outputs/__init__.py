"""Outputs: GeoTIFFs and their sidecars, tables, figures and pages."""
