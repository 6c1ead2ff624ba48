"""What every fit decides: the rows to train and test on, the kind of model and the risk."""

from seawall.workflow.selection._copies import copy_groups, note_copies, with_copies
from seawall.workflow.selection._options import is_flat
from seawall.workflow.selection._plan import Plan, bounds_of
from seawall.workflow.selection._prepare import Prepared, prepare
from seawall.workflow.selection._search import fitted, fold_scores, random_folds
from seawall.workflow.selection._select import Choice, OutOfFold, choose, chosen_again, goes_by_errors
from seawall.workflow.selection._spec import FitSpec
from seawall.workflow.selection._split import HELD_OUT, Split, cut_of, fresh_rows, warn_of_early_test
from seawall.workflow.selection._training import Training, in_memory_training, varied
