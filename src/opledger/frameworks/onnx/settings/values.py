"""The kinds of value that an attribute can have."""

import math
import string
from collections.abc import Sequence
from typing import Any

from opledger.domain.coverage import Setting

_ENUMERATIONS = {
    "to", "dtype", "output_dtype", "output_datatype", "stash_type", "precision", "bits",
    "softmax_precision", "qk_matmul_output_mode", "aggregate_function", "post_transform",
    "accuracy_level", "p",
}  # fmt: skip
_FREE_TEXT = {"default_string", "delimiter", "value_string"}
_NEUTRAL_ITEM = {"pads": 0, "output_padding": 0, "strides": 1, "dilations": 1}
_PER_AXIS = {"strides", "dilations", "kernel_shape"}
_LONGEST_TEXT = 80


def attribute_setting(name: str, value: Any) -> Setting | None:
    """None for a value that means the same as leaving the attribute out."""
    if isinstance(value, list):
        if value and all(item == _NEUTRAL_ITEM.get(name) for item in value):
            return None
        return Setting.literal(_list_kind(name, value))
    if name == "equation" and isinstance(value, str):
        return _equation(value)
    if isinstance(value, str):
        return Setting.literal("any text" if name in _FREE_TEXT else _quoted(value))
    if name in _ENUMERATIONS:
        return Setting.literal(str(value))
    if name.endswith("axis"):
        return Setting.literal("negative" if value < 0 else "not negative")
    if name.startswith("value_"):
        return Setting.literal("a number")
    return Setting.literal(number_kind(value))


def number_kind(number: float) -> str:
    if not math.isfinite(number):
        return "not finite"
    if number in (0, 1):
        return str(int(number))
    return "negative" if number < 0 else "above 1" if number > 1 else "between 0 and 1"


def _quoted(text: str) -> str:
    return repr(text[:_LONGEST_TEXT])


def _list_kind(name: str, items: Sequence[Any]) -> str:
    if not items:
        return "empty"
    if name == "activations":
        return _quoted(" ".join(map(str, items)))
    if name == "nodes_modes" and isinstance(items[0], str):
        return _quoted(" ".join(sorted(set(items))))
    if name == "pads":
        half = len(items) // 2
        return "symmetric" if items[:half] == items[half:] else "asymmetric"
    if name in _PER_AXIS:
        return "the same on each axis" if len(set(items)) == 1 else "different by axis"
    if name == "axes":
        return "negative" if any(isinstance(i, int) and i < 0 for i in items) else "not negative"
    return "a list"


def _equation(text: str) -> Setting:
    """An Einsum's equation, lettered in order of appearance, and the features that it uses."""
    text = text.replace(" ", "")
    left, arrow, result = text.partition("->")
    terms = [term.replace("...", "") for term in left.split(",")]
    letters = list(dict.fromkeys("".join(terms)))
    lone = [c for c in letters if c not in result and sum(c in term for term in terms) == 1]
    features = {
        "an ellipsis": "..." in text,
        "a diagonal": any(len(set(term)) < len(term) for term in terms),
        "no arrow": not arrow,
        "capitals": text != text.lower(),
        "a sum within one operand": bool(arrow and lone),
        "a scalar": "" in left.split(",") or bool(arrow and not result),
        "no product to sum": len(terms) > 1 and bool(arrow) and set(letters) <= set(result),
    }
    kind = ", ".join([f"of {len(terms)}", *(f"with {k}" for k, used in features.items() if used)])
    if not arrow or features["capitals"]:  # the order of the letters is part of the meaning
        return Setting(_quoted(text), kind)
    renamed = {ord(old): new for old, new in zip(letters, string.ascii_letters, strict=False)}
    return Setting(_quoted(text.translate(renamed)), kind)
