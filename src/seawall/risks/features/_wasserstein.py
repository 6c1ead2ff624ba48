"""The Wasserstein ball."""

from seawall._core import InputError, check_choice, check_number, refuse
from seawall.risks.features._feature_risk import FeatureRisk


class Wasserstein(FeatureRisk):
    """The worst case when the rows themselves may move, by ``radius`` on average. For the linear estimators.

    See Shafieezadeh-Abadeh, Kuhn and Mohajerin Esfahani (2019), "Regularization via Mass Transportation", and for
    order 2 Blanchet, Kang and Murthy (2019), "Robust Wasserstein Profile Inference and Applications to Machine
    Learning".

    Args:
        radius: In the features' units, so standardise them. With ``order=2``, "auto" covers sampling error; with
            ``cost="linf"`` that is the square-root lasso.
        order: 1 bounds the mean distance, and needs a loss of bounded slope. 2 bounds its root mean square, and is
            for the squared loss.
        cost: The norm of a move: "l1", "l2" or "linf". The last gives coefficients that are exactly zero.
        label_cost: For order 1, the distance that a changed class costs, or a unit's change of the target. None keeps
            the labels fixed.

    Examples:
        >>> from seawall import DROLinearRegressor
        >>> model = DROLinearRegressor(Wasserstein(radius=0.1), loss="absolute", l2=0)
        >>> round(model.fit([[0.0], [1.0], [2.0]], [0.0, 1.0, 2.0]).objective_, 6)
        0.1
    """

    _otherwise = "For a network, use wasserstein_losses."

    def __init__(
        self, *, radius: float | str, order: int = 1, cost: str = "l2", label_cost: float | None = None
    ) -> None:
        if isinstance(order, bool) or order not in (1, 2):
            refuse("order", "1 or 2", order)
        is_auto = isinstance(radius, str) and radius == "auto"
        if is_auto and order == 1:
            raise InputError('radius="auto" is for order=2 and the squared loss. Set that, or give a number.')
        if label_cost is not None and order == 2:
            raise InputError("label_cost applies only to order=1. Set that, or leave label_cost out.")
        advice = "It is how far a row may move on average: on standardised features try radius=0.01."
        self.radius = radius if is_auto else check_number("radius", radius, at_least=0, advice=advice)
        self.order, self.cost = int(order), check_choice("cost", cost, ("l1", "l2", "linf"))
        self.label_cost = None if label_cost is None else check_number("label_cost", label_cost, above=0)

    def _milder(self) -> str:
        return "Lower the radius" if self.label_cost is None else "Lower the radius, well below half of label_cost"
