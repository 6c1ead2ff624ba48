"""The state of a double-step optimizer that belongs to no one parameter."""

from typing import Any, NamedTuple, Self

import torch

from seawall._core import InputError, OutlierGuard, refuse
from seawall.risks.online import ROW_FIELDS, History, Noise

_FORMAT = 1
_GUARDS = ("loss_peak", "slope_peak", "norm_peak")  # the first release saved none


class Progress(NamedTuple):
    """It is replaced as a whole, and only by a step that succeeds."""

    threshold: float | None
    previous_threshold: float = 0.0
    slope: float = 0.0  # the estimate of the dual's gradient in the threshold
    steps: int = 0
    gradient_count: int = 0
    history: History = History.empty(ROW_FIELDS)
    loss_peak: OutlierGuard = OutlierGuard()
    slope_peak: OutlierGuard = OutlierGuard()
    norm_peak: OutlierGuard = OutlierGuard()

    def to_dict(self, algorithm: str) -> dict[str, Any]:
        """Plain numbers, for ``weights_only=True``. A distributed checkpoint takes no tensor that grows."""
        history = self.history._asdict() | {
            "entries": self.history.entries.tolist(),
            "noise": tuple(self.history.noise),
        }
        guards = {name: tuple(getattr(self, name)) for name in _GUARDS}
        return {"format": _FORMAT, "algorithm": algorithm, **self._asdict(), "history": history, **guards}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], algorithm: str) -> Self:
        if saved.get("format", _FORMAT) != _FORMAT:
            refuse("The state dict's format", str(_FORMAT), saved["format"], "Load it with the release that saved it.")
        if saved.get("algorithm") != algorithm:
            raise InputError(
                f"This state dict is from {saved.get('algorithm', 'another optimizer')}, not from {algorithm}. "
                "Build the optimizer that saved it, or load only the model."
            )
        stored = saved["history"]
        entries = torch.as_tensor(stored["entries"], dtype=torch.float64, device="cpu")
        history = History(entries, tuple(stored["ends"]), Noise(*stored["noise"]), tuple(stored["levels"]))
        fields: dict[str, Any] = (
            saved | {"history": history} | {name: OutlierGuard(*saved.get(name, ())) for name in _GUARDS}
        )
        return cls(*(fields[name] for name in cls._fields))
