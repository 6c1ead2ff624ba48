"""The scikit-learn estimators. It imports none of them, since predicting from a model file needs no torch."""
