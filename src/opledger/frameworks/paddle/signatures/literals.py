"""assign_value and set_value, which moved from one list for each dtype to one list of scalars.

Paddle converts the old form as it loads a ProgramDesc, but only if the operator's stamp is old.
"""

from collections.abc import Collection, Iterator
from typing import Any

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.analysis.program import Attr, Node
from opledger.analysis.route import Mismatch, Repair
from opledger.analysis.target import Target
from opledger.domain.signatures import Signature
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import as_dtype, plain
from opledger.frameworks.paddle.formats.programdesc import DTYPES, VALUE_LISTS

LAST_OLD_STAMP = {"assign_value": 0, "set_value": 3}
_OLD_LISTS = {
    "bool": "bool_values", "float16": "fp16_values", "float32": "fp32_values",
    "float64": "fp64_values", "int32": "int32_values", "int64": "int64_values",
}  # fmt: skip


def literal_mismatches(
    node: Node, stamp: int, signature: Signature, target: Target, unreadable: Collection[str]
) -> Iterator[Mismatch]:
    dtype = DTYPES.get(plain(node, "dtype"), "float32")
    filled = [name for name in VALUE_LISTS if plain(node, name)]
    wanted = "values" if signature.attr("values") else _OLD_LISTS.get(dtype, "")
    strays = [name for name in VALUE_LISTS if name in node.attrs and not signature.attr(name)]
    converts = wanted == "values" and stamp <= LAST_OLD_STAMP[node.op]
    # Several lists may be filled, as after a migration for a consumer.
    read = _OLD_LISTS.get(dtype) if converts else wanted
    held = read if read in filled else next(iter(filled), None)

    if held is None:
        arrives = True
    elif held == "values":
        arrives = wanted == "values" and not (converts and node.op == "set_value")
    elif wanted == "values":
        arrives = converts and (node.op, held) != ("assign_value", "fp64_values")
    else:
        arrives = bool(signature.attr(held))
    if arrives and not strays:
        return

    declared = signature.attr(wanted)
    values = _converted(plain(node, held) if held else (), dtype, wanted)

    possible = held is None or (declared is not None and values is not None)

    def convert(edit: PaddleEdit) -> None:
        if not possible:
            raise CannotRewrite(f"its numbers do not fit a list that {target} reads")
        for name in {*strays, *filled}:
            edit.drop_attr(name)
        if declared:
            edit.set_attr(wanted, Attr(declared.type, values))

    action = f"move {held} to {wanted}" if held and held != wanted else "drop unused value lists"
    message = f"its numbers are in {held}, and {target} reads "
    message += wanted if declared else f"no list of {dtype}"
    if held == wanted:
        message = f"its stamp is {stamp}, so {target} would convert it again and lose its numbers"
    if arrives and (odd := [name for name in strays if node.attrs[name].type in unreadable]):
        arrives, message = False, f"{target} cannot parse {odd[0]}, even if it is empty"
    finding = Finding("unknown" if arrives else "fails", "attribute-format", message, name=held)
    if arrives:
        yield Repair(finding, action, convert, optional=True)
    else:
        yield Repair.of(finding, action, convert) if possible else finding


def _converted(values: Any, dtype: str, wanted: str) -> Any:
    if not isinstance(values, tuple):
        return None
    if wanted == "values":
        return tuple(map(bool, values)) if dtype == "bool" else values
    typed = as_dtype(values, dtype, None)
    if typed is None or (dtype == "int32" and any(not -(2**31) <= item < 2**31 for item in typed)):
        return None
    return tuple(map(float if "float" in dtype else int, typed))
