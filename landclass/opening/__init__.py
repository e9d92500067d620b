"""From a config's entry to a scene that is ready to be classified."""
