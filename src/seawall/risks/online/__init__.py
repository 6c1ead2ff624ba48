"""Risks estimated from a stream of mini-batches."""

from seawall.risks.online._drift import Noise
from seawall.risks.online._history import History
from seawall.risks.online._online_risk import OnlineRisk, note_other_risk
from seawall.risks.online._rows import ROW_FIELDS, Weighing, default_window, track_rows, weigh_among
from seawall.risks.online._sample import Sample, read_sample, refuse_empty_batch
from seawall.risks.online._transfer import sent
from seawall.risks.online._weigher import SubgroupWeigher
