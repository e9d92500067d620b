"""Tree ensembles: fitted by scikit-learn, stored as plain trees, and scored by one kernel."""
