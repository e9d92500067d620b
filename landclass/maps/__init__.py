"""Class maps: classifying a scene, writing the result, and reading finished maps."""
