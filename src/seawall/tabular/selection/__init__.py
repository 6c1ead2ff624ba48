"""What every fit decides: the rows to train and test on, the kind of model and the risk."""

from seawall.tabular.selection._copies import copy_groups, note_copies, with_copies
from seawall.tabular.selection._options import is_flat
from seawall.tabular.selection._plan import Plan, bounds_of
from seawall.tabular.selection._prepare import Prepared, prepare
from seawall.tabular.selection._search import fitted, fold_scores, new_estimator, random_folds
from seawall.tabular.selection._select import Choice, OutOfFold, choose, chosen_again, goes_by_errors
from seawall.tabular.selection._spec import FitSpec
from seawall.tabular.selection._split import HELD_OUT, Split, cut_of, fresh_rows, warn_of_early_test
from seawall.tabular.selection._training import Training, in_memory_training, varied
