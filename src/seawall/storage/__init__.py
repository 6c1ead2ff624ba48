"""Model files: safetensors with versioned JSON metadata. Loading one runs no code."""

from seawall.storage._model_file import StoredModel, from_file, to_bytes
