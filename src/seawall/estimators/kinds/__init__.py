"""The kinds of model that a table can get. Only fitting one imports torch."""

from seawall.estimators.kinds._kind import ModelKind, Scorer
from seawall.estimators.kinds._known import KINDS, kind_of
