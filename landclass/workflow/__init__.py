"""The steps from one scene to its results, and the commands that are made of them."""
