"""The ranks of a ``torch.distributed`` job. It is apart from the rest of the core, which needs no torch."""

from seawall._core.ranks._collectives import Ranks, check_process_group
from seawall._core.ranks._row_ranks import ALONE, RankLost, RowRanks, watched
