"""Models: training, cross-validation folds, automatic choices and the stored file."""
