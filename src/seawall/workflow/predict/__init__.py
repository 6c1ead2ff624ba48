"""A stored model's outputs for a table. It needs no torch."""

from seawall.workflow.predict._csv import prediction_csv
from seawall.workflow.predict._model import TableModel, load
