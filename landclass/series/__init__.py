"""Many dates of one place as a scene: composites, filling in time and temporal summaries."""
