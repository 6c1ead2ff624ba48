"""Choosing a model by its risk on held-out rows."""

from seawall.estimators.search._candidates import Trial, check_budget, in_words, is_balancing
from seawall.estimators.search._folds import Data
from seawall.estimators.search._result import SearchResult, search_risks
from seawall.estimators.search._scorer import risk_scorer
from seawall.estimators.search._search import RobustnessSearchCV
