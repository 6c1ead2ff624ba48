"""Trees as plain arrays.

LightGBM's parser trusts its input, so a model file holds no LightGBM text. The text is written afresh from arrays that
have been checked to form trees.
"""

import numpy as np

Arrays = dict[str, np.ndarray]

_WHOLE = (
    "num_leaves",
    "num_cat",
    "split_feature",
    "decision_type",
    "left_child",
    "right_child",
    "cat_boundaries",
    "cat_threshold",
)
_REAL = ("threshold", "leaf_value")
_FIELDS = dict.fromkeys(_WHOLE, np.int64) | dict.fromkeys(_REAL, np.float64)
_COUNTS = {"internal_count": np.int64, "leaf_count": np.int64}  # format 1 has none
_PER_SPLIT = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
_DECISION_TYPES = 12  # LightGBM's bit field: categorical or not, the default side, and three kinds of missing


def check_doubles(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    """Raise ValueError unless an array from a file holds finite doubles in this shape."""
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite doubles in the shape {shape}")


def arrays_of(text: str) -> Arrays:
    """Each field of LightGBM's text, with the trees' values one after another."""
    values: dict[str, list[str]] = {field: [] for field in _FIELDS | _COUNTS}
    for line in text.partition("end of trees")[0].splitlines():
        field, _, numbers = line.partition("=")
        if field in values:
            values[field] += numbers.split()
    arrays = {field: np.array(values[field], dtype=kind) for field, kind in (_FIELDS | _COUNTS).items()}
    # LightGBM estimates the counts from the Hessians, and a count of 0 would make Shapley values NaN.
    return arrays | {field: np.maximum(arrays[field], 1) for field in _COUNTS}


def text_of(arrays: Arrays, features: int, outputs: int) -> str | None:
    """LightGBM's text, or None if there is no tree. Raises ValueError if the arrays are not trees."""
    fields = _FIELDS | _COUNTS if "leaf_count" in arrays else _FIELDS
    for field, kind in fields.items():
        _require(arrays[field].dtype == kind and arrays[field].ndim == 1, f"{field} has the wrong type or shape")
    _require(len(arrays["num_leaves"]) % outputs == 0, "a round lacks some of its trees")
    rest = dict(arrays)
    blocks: list[str] = []

    def take(field: str, count: int) -> np.ndarray:
        _require(0 <= count <= len(rest[field]), f"{field} is too short")
        taken, rest[field] = rest[field][:count], rest[field][count:]
        return taken

    while len(rest["num_leaves"]):
        tree = {field: take(field, 1) for field in ("num_leaves", "num_cat")}
        leaves, sets = int(tree["num_leaves"][0]), int(tree["num_cat"][0])
        tree |= {field: take(field, leaves - 1) for field in _PER_SPLIT}
        tree["leaf_value"] = take("leaf_value", leaves)
        if "leaf_count" in fields:
            tree |= {"internal_count": take("internal_count", leaves - 1), "leaf_count": take("leaf_count", leaves)}
            _require(
                _within(tree["internal_count"], 1 << 31) and _within(tree["leaf_count"], 1 << 31), "a count is invalid"
            )
        if sets:
            _require(0 < sets < leaves, "a tree has more sets of levels than splits")
            tree["cat_boundaries"] = take("cat_boundaries", sets + 1)
            tree["cat_threshold"] = take("cat_threshold", int(tree["cat_boundaries"][-1]))
        _check_tree(tree, features)
        lines = [f"{field}={' '.join(map(repr, values.tolist()))}" for field, values in tree.items()]
        blocks.append("\n".join([f"Tree={len(blocks)}", *lines, "shrinkage=1", "\n"]))
    _require(not any(len(rest[field]) for field in fields), "some values belong to no tree")
    header = (
        f"tree\nversion=v4\nnum_class={outputs}\nnum_tree_per_iteration={outputs}\nlabel_index=0\n"
        f"max_feature_idx={features - 1}\nfeature_names={' '.join(f'x{index}' for index in range(features))}\n"
        f"feature_infos={' '.join(['none'] * features)}\n"
    )
    return "\n".join([header, *blocks, "end of trees\n"]) if blocks else None


def _check_tree(tree: Arrays, features: int) -> None:
    splits = len(tree["threshold"])
    _require(np.isfinite(tree["leaf_value"]).all() and not np.isnan(tree["threshold"]).any(), "a value is not finite")
    _require(
        _within(tree["split_feature"], features) and _within(tree["decision_type"], _DECISION_TYPES),
        "a split is invalid",
    )
    for children in (tree["left_child"], tree["right_child"]):
        # A negative child is a leaf. Any other is a later split, so that every walk ends.
        leads_on = np.where(children < 0, ~children <= splits, (children > np.arange(splits)) & (children < splits))
        _require(leads_on.all(), "a branch leads nowhere")
    sets = tree["threshold"][tree["decision_type"] % 2 == 1]
    _require(_within(sets, int(tree["num_cat"][0])), "a split names a missing set of levels")
    if "cat_boundaries" in tree:
        ordered = tree["cat_boundaries"][0] == 0 and (np.diff(tree["cat_boundaries"]) >= 0).all()
        _require(ordered and _within(tree["cat_threshold"], 1 << 32), "a set of levels is invalid")


def _within(values: np.ndarray, limit: int) -> bool:
    return bool(((values >= 0) & (values < limit)).all())


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
