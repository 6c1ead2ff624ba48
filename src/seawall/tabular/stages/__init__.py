"""The steps that a row passes through on its way to a prediction. Only fitting one imports torch."""

from seawall.tabular.stages._adaptation import Adaptation, adaptation_terms, moved
from seawall.tabular.stages._conformal import (
    ConformalCalibration,
    ErrorSizes,
    HeldOutLoss,
    Spread,
    expected_cross_entropy,
)
from seawall.tabular.stages._given import Given
from seawall.tabular.stages._linear import Linear
from seawall.tabular.stages._policy import Policy, policy_fit
from seawall.tabular.stages._predictor import OrdinaryPredictor, Predictor
from seawall.tabular.stages._profile import ColumnProfile, Profile, numbers_of
from seawall.tabular.stages._recalibration import Recalibration
from seawall.tabular.stages._registry import MODEL_KINDS, STAGES, place_of, stage_from_stored
from seawall.tabular.stages._scored_rows import Features, Predictions, ScoredRows
from seawall.tabular.stages._stacked import StackedModel
from seawall.tabular.stages._stage import FitContext, Layout, Protection, Stage, apply_stages
from seawall.tabular.stages._table import Encoding, Link, Reading
from seawall.tabular.stages._thresholds import BlindThresholds, Thresholds, validation_rows
from seawall.tabular.stages._trees import Trees
