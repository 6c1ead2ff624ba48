"""Choosing a model by its risk on held-out rows."""

from seawall.models.search._candidates import Trial, check_budget, in_words, is_balancing
from seawall.models.search._folds import Data
from seawall.models.search._result import SearchResult, search_risks
from seawall.models.search._scorer import risk_scorer
from seawall.models.search._search import RobustnessSearchCV
