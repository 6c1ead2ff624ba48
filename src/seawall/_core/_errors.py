"""What seawall raises and warns."""


class InputError(ValueError):
    """An argument, array or file that seawall cannot use. The message names the cause and the way out.

    Examples:
        >>> CVaR(tail=10)
        Traceback (most recent call last):
        InputError: tail must be ...
    """


class CollapseWarning(UserWarning):
    """A robust fit predicts the same for every row.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     _ = DROLinearClassifier(CVaR(tail=0.1)).fit([[0], [1], [2], [3]] * 2, [0, 0, 1, 1, 0, 1, 0, 1])
        >>> caught[0].category is CollapseWarning
        True
    """


class DataWarning(UserWarning):
    """Something about the data puts a result in doubt, such as a column that gives the target away.

    A function that is given ``log=`` sends the same words there, and does not warn.

    Examples:
        >>> import warnings
        >>> table = {"x": list(range(100)), "y": [2 * x + 20 * (x % 3) for x in range(100)]}
        >>> model = fit_table(table, target="y", model="linear")
        >>> with warnings.catch_warnings(action="error", category=DataWarning):
        ...     model.predict({"x": 5000})
        Traceback (most recent call last):
        DataWarning: Numbers lie far outside their training range: ...
    """


class SkippedStepWarning(RuntimeWarning):
    """A batch or gradient was not finite, so parameters and state were left as they were.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=SkippedStepWarning):
        ...     OnlineRisk(CVaR())(torch.tensor([1.0, torch.nan]))
        Traceback (most recent call last):
        SkippedStepWarning: A loss is NaN or infinite, ...
    """
