"""Ground truth: from labelled shapes to labelled pixels, samples and folds."""
