"""The kinds of model that a table can get. Only fitting one imports torch."""

from seawall.models.kinds._kind import ModelKind, Scorer
from seawall.models.kinds._known import KINDS, kind_of
