"""The value and the C++ type of a constant expression: `1.0f`, `std::vector<int>{}`, `2 << 12`."""

import math
import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.domain.values import MAX_ITEMS, Value, round_float32
from opledger.sources.paddle.literals import number, string
from opledger.sources.paddle.syntax import (
    MAX_EXPRESSION_DEPTH,
    NotUnderstood,
    field,
    name_of,
    parse_expression,
    parts,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

CPP_TYPES = {
    "bool": "bool", "int": "int32", "int32_t": "int32", "int64_t": "int64", "long": "int64",
    "longlong": "int64", "float": "float32", "double": "float64", "string": "string",
    "Scalar": "scalar",
}  # fmt: skip
_NUMERIC = ("bool", "int32", "int64", "float32", "float64")  # in order of promotion
_FLOAT32_MAX = 2.0**128 - 2.0**104
_CONSTANTS: dict[str, tuple[Any, str]] = {
    "true": (True, "bool"), "false": (False, "bool"), "none": (None, "none"),
    "INFINITY": (math.inf, "float32"), "NAN": (math.nan, "float32"),
    "FLT_MAX": (_FLOAT32_MAX, "float32"),
    "INT_MAX": (2**31 - 1, "int32"), "INT_MIN": (-(2**31), "int32"),
    "INT32_MAX": (2**31 - 1, "int32"), "INT32_MIN": (-(2**31), "int32"),
    "INT64_MAX": (2**63 - 1, "int64"), "INT64_MIN": (-(2**63), "int64"),
}  # fmt: skip
_LIMITS: dict[str, dict[str, Any]] = {
    "int32": {"max": 2**31 - 1, "min": -(2**31), "lowest": -(2**31)},
    "int64": {"max": 2**63 - 1, "min": -(2**63), "lowest": -(2**63)},
    "float32": {"max": _FLOAT32_MAX, "lowest": -_FLOAT32_MAX, "infinity": math.inf},
    "float64": {"infinity": math.inf},
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": lambda left, right: left << min(right, 64), ">>": operator.rshift,
    "/": lambda left, right: _divide(left, right),
    "%": lambda left, right: left - operator.index(_divide(left, right)) * right,
}  # fmt: skip


def evaluate_text(text: str, type: str | None = None) -> Value:
    return evaluate(parse_expression(text), type)


def evaluate_condition(text: str) -> bool:
    return bool(evaluate_text(text, "bool").value)


def evaluate(node: "Node", type: str | None = None, depth: int = 0) -> Value:
    """Evaluate the expression. With `type`, convert it as assigning to that type would."""
    if depth > MAX_EXPRESSION_DEPTH:
        raise NotUnderstood(node, f"an expression nests more than {MAX_EXPRESSION_DEPTH} deep")
    try:
        if type and node.type == "initializer_list":
            return _construct(type, node, depth + 1)
        value = _evaluate(node, depth + 1)
        return convert(value, type) if type else value
    except NotUnderstood:
        raise
    except InvalidInput as error:
        raise NotUnderstood(node, f"{abridged(text_of(node))}: {error.message}") from None
    except (ArithmeticError, TypeError, ValueError):
        raise NotUnderstood(node, f"{abridged(text_of(node))} has no defined value") from None


def convert(value: Value, type: str) -> Value:
    if value.type == type:
        return value
    if value.type not in _NUMERIC or type not in (*_NUMERIC, "scalar"):
        raise InvalidInput(f"it is {value.type}, and {type} is needed")
    if type == "scalar":
        return Value.of(value, type)
    cast = bool if type == "bool" else int if type.startswith("int") else float
    return Value.of(cast(_exact(value)), type)


def _exact(value: Value) -> Any:
    if value.type not in _NUMERIC:
        raise InvalidInput(f"it is {value.type}, and a number is needed")
    return round_float32(value.value) if value.type == "float32" else value.value


def _evaluate(node: "Node", depth: int) -> Value:
    match node.type:
        case "number_literal":
            return number(text_of(node))
        case "string_literal" | "raw_string_literal":
            return Value.of(string([node.text or b""]))
        case "concatenated_string":
            return Value.of(string([part.text or b"" for part in parts(node)]))
        case "true" | "false" | "identifier" | "qualified_identifier" if (
            name_of(node) in _CONSTANTS and text_of(node) != "none"
        ):
            return Value.of(*_CONSTANTS[name_of(node)])
        case "parenthesized_expression":
            return evaluate(parts(node)[0], None, depth)
        case "unary_expression":
            return _unary(node, depth)
        case "binary_expression":
            return _binary(node, depth)
        case "conditional_expression":
            taken = evaluate(field(node, "condition"), "bool", depth).value
            branches = [
                evaluate(field(node, n), None, depth) for n in ("alternative", "consequence")
            ]
            return convert(branches[taken], _common_type(*branches))
        case "cast_expression":
            return evaluate(field(node, "value"), _type(field(node, "type")), depth)
        case "compound_literal_expression":
            return _construct(_type(field(node, "type")), field(node, "value"), depth)
        case "call_expression":
            return _call(node, depth)
    raise _not_constant(node)


def _not_constant(node: "Node") -> NotUnderstood:
    return NotUnderstood(
        node,
        f"cannot tell the value of {abridged(text_of(node))}",
        "Write a literal, or #define it in this file, or pass -D NAME=VALUE.",
    )


def _unary(node: "Node", depth: int) -> Value:
    sign, value = text_of(field(node, "operator")), evaluate(field(node, "argument"), None, depth)
    if sign in ("!", "not"):
        return Value.of(not _exact(value))
    operand = +_exact(value)
    result = operand if sign == "+" else -operand if sign == "-" else ~operand
    return Value.of(result, "int32" if value.type == "bool" else value.type)


def _binary(node: "Node", depth: int) -> Value:
    sign = text_of(field(node, "operator"))
    left = evaluate(field(node, "left"), None, depth)
    if sign in ("&&", "and", "||", "or"):
        if bool(_exact(left)) == (sign in ("||", "or")):
            return convert(left, "bool")
        return evaluate(field(node, "right"), "bool", depth)
    right = evaluate(field(node, "right"), None, depth)
    type = max(_common_type(left, right), "int32", key=_NUMERIC.index)
    operands = _exact(convert(left, type)), _exact(convert(right, type))
    if sign in _COMPARISONS:
        return Value.of(_COMPARISONS[sign](*operands))
    if sign not in _ARITHMETIC:
        raise _not_constant(node)
    return Value.of(_ARITHMETIC[sign](*operands), type)


def _common_type(left: Value, right: Value) -> str:
    return left.type if left.type == right.type else max(left.type, right.type, key=_NUMERIC.index)


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _call(node: "Node", depth: int) -> Value:
    function, arguments = field(node, "function"), field(node, "arguments")
    spelled = "".join(text_of(function).split())
    if limit := re.fullmatch(r"(?:::)?std::numeric_limits<(?:std::)?(\w+)>::(\w+)", spelled):
        type = CPP_TYPES.get(limit[1], "")
        if limit[2] not in _LIMITS.get(type, {}):
            raise _not_constant(node)
        return Value.of(_LIMITS[type][limit[2]], type)
    return _construct(_type(function), arguments, depth)


def _type(node: "Node") -> str:
    name = re.sub(r"^static_cast<(.*)>$", r"\1", name_of(node))
    item = re.sub(r"^vector<(.*)>$", r"\1", name)
    if item not in CPP_TYPES:
        raise _not_constant(node)
    return CPP_TYPES[item] + ("[]" if item != name else "")


def _construct(type: str, arguments: "Node", depth: int) -> Value:
    """`T(...)` or `T{...}`."""
    given = parts(arguments)
    item_type = type.removesuffix("[]")
    if item_type == type:
        if len(given) > 1:
            raise _not_constant(arguments)
        return evaluate(given[0], type, depth) if given else _zero(type)
    is_list = arguments.type == "initializer_list"
    if len(given) == 1 and given[0].type == "initializer_list":
        return evaluate(given[0], type, depth)
    if is_list or not given:
        return Value.of([evaluate(each, item_type, depth).value for each in given], type)
    # In round brackets: a vector to copy, or a length and what to fill it with.
    first = evaluate(given[0], None, depth)
    if first.type == type and len(given) == 1:
        return first
    if first.type not in ("int32", "int64") or len(given) > 2 or not 0 <= first.value <= MAX_ITEMS:
        raise _not_constant(arguments)
    fill = evaluate(given[1], item_type, depth) if given[1:] else _zero(item_type)
    return Value.of([fill.value] * first.value, type)


def _zero(type: str) -> Value:
    return Value.of("") if type == "string" else convert(Value.of(0, "int32"), type)
