"""The state of a double-step optimizer that belongs to no one parameter."""

from typing import Any, NamedTuple, Self

from seawall._core import InputError, refuse
from seawall.risks.online import ROW_FIELDS, History, Noise

_FORMAT = 1


class Progress(NamedTuple):
    """It is replaced as a whole, and only by a step that succeeds."""

    threshold: float | None
    previous_threshold: float = 0.0
    slope: float = 0.0  # the estimate of the dual's gradient in the threshold
    steps: int = 0
    gradient_count: int = 0
    history: History = History.empty(ROW_FIELDS)

    def to_dict(self, algorithm: str) -> dict[str, Any]:
        """Plain numbers and tensors, which load with ``weights_only=True``."""
        history = self.history._asdict() | {"noise": tuple(self.history.noise)}
        return {"format": _FORMAT, "algorithm": algorithm, **self._asdict(), "history": history}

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
        history = History(
            stored["entries"].cpu(), tuple(stored["ends"]), Noise(*stored["noise"]), tuple(stored["levels"])
        )
        return cls(*(saved[name] for name in cls._fields))._replace(history=history)
