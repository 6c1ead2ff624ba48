"""A stored model's outputs for a table. It needs no torch."""

from seawall.workflow.predict._formats import writer_for
from seawall.workflow.predict._model import FittedModel, TableModel, load
from seawall.workflow.predict._table import prediction_frames
