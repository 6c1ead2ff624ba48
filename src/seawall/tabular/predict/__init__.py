"""A stored model's outputs for a table. It needs no torch."""

from seawall.tabular.predict._formats import writer_for
from seawall.tabular.predict._model import FittedModel, TableModel, load
from seawall.tabular.predict._table import prediction_frames
