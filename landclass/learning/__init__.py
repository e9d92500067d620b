"""From labelled pixels to a fitted rule: all that cross-validation must repeat in each fold."""
