"""Small tools that know nothing of land cover."""
