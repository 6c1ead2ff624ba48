"""Model files: safetensors with versioned JSON metadata. Loading one runs no code."""

from seawall.storage._model_file import from_file, to_bytes
from seawall.storage._stages import Frequencies, Predictor, StoredModel
from seawall.storage._uncertainty import Coverage, conformal_scores, modelled_losses, spreads
