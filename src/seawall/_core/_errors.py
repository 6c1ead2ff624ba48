"""What seawall raises and warns."""


class InputError(ValueError):
    """An argument, array or file that seawall cannot use. The message names the cause and the way out."""


class CollapseWarning(UserWarning):
    """A robust fit predicts the same for every row."""


class SkippedStepWarning(RuntimeWarning):
    """A batch or gradient was not finite, so parameters and state were left as they were."""
