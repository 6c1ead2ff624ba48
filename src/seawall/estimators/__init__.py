"""scikit-learn estimators, the search, and the kinds of model. It imports none, since predicting needs no torch."""
