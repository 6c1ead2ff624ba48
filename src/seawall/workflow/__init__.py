"""The main job: a table goes in, and a model with its evidence comes out."""

from seawall.workflow._audit import audit
from seawall.workflow._fit import fit_table
from seawall.workflow._model import TableModel, load

__all__ = ["TableModel", "audit", "fit_table", "load"]
