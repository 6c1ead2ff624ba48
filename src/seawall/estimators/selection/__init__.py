"""Cross-validating candidates and choosing among them, for `RobustnessSearchCV` and for `seawall fit`."""

from seawall.estimators.selection._learners import Data, Learner, Settings, learner_for
from seawall.estimators.selection._risks import default_risks, describe_trial, is_balancing, soft_worst_subgroup
from seawall.estimators.selection._scorer import risk_scorer
from seawall.estimators.selection._search import CrossValidation, Search, Trial
from seawall.estimators.selection._search_cv import RobustnessSearchCV
from seawall.estimators.selection._selector import Candidate, Goal, Selector, check_budget
