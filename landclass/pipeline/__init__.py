"""The way through: open, train, map, validate, and one scene's whole job."""
