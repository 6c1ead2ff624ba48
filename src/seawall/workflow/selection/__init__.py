"""What every fit decides: the rows to train and test on, the kind of model and the risk."""

from seawall.workflow.selection._prepare import (
    note_unmeasured,
    prepare,
    test_frame,
    useful_features,
    with_trained_classes,
)
from seawall.workflow.selection._select import KINDS, Choice, Selection, choose, fit_pair, new_estimator
from seawall.workflow.selection._spec import Request, Trained
from seawall.workflow.selection._split import HELD_OUT, TOO_MANY_SINGLES, cut_of, fresh_rows, warn_of_early_test
