"""Measuring a map: test sets, cross-validation, strata and sample design."""
