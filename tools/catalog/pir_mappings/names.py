"""Proposes a mapping for each PIR operator, by reversing the release's own translator."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opledger.analysis.target import Target
from opledger.domain.signatures import Signature
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM
from opledger.frameworks.paddle.translation.mappings import OperatorMapping
from opledger.frameworks.paddle.translation.program import WRITTEN_BY_CODE
from opledger.runtimes.launcher import launch
from tools import envs

# The translator handles these in code, so its tables say nothing, or not all.
_OPERATORS = {
    "tril": "tril_triu",
    "triu": "tril_triu",
    "split_with_num": "split",
    "set_value_with_tensor": "set_value",
    "repeat_interleave_with_tensor_index": "repeat_interleave",
    "deformable_conv": "deformable_conv",
}
_NAMES = {
    "tril_triu": {"x": "X", "out": "Out"},
    "one_hot_v2": {"num_classes": "depth"},
    "mish": {"lambda": "threshold"},
}
_OWN_NAMES = {
    "set_value_with_tensor": {"values": "ValueTensor"},
    "repeat_interleave_with_tensor_index": {"repeats": "RepeatsTensor"},
}
_TENSORS = {
    "split": {"axis": ["AxisTensor"], "sections": ["SectionsTensorList"]},
    "one_hot_v2": {"num_classes": ["depth_tensor"]},
}


def read_translator(release: str) -> dict[str, Any]:
    script = Path(__file__).with_name("read_translator.py")
    with tempfile.TemporaryDirectory() as folder:
        path, python = Path(folder, "tables.json"), envs.python_of(f"paddle-{release}")
        ended = launch(python, script, path, time_limit=600, environment=envs.environment())
        if ended.status != 0:
            raise SystemExit(f"cannot read the translator of Paddle {release}: {ended.failure}")
        tables: dict[str, Any] = json.loads(path.read_bytes())
    return tables


def proposed_mappings(release: Target, tables: Mapping[str, Any]) -> dict[str, OperatorMapping]:
    """By PIR operator. Nothing has been run yet, so none has any `agreed` settings."""
    assert release.state is not None
    operators = release.state.operators(PROGRAM)
    # Where two translate to one, the later name is the newer operator: lookup_table_v2.
    reverse = {tables["operators"].get(op, op).removesuffix("_"): op for op in sorted(operators)}
    mappings = {"if": OperatorMapping(), "while": OperatorMapping()}
    for op in release.state.operators(PIR):
        plain, signature = op.removesuffix("_"), release.signature(op, PIR)
        if op in mappings or signature is None:
            continue
        if there := _OPERATORS.get(plain) or reverse.get(plain):
            mappings[op] = _mapping(signature, there, tables)
        elif plain in WRITTEN_BY_CODE:
            mappings[op] = OperatorMapping()
    return mappings


def _mapping(signature: Signature, op: str, tables: Mapping[str, Any]) -> OperatorMapping:
    own = _OWN_NAMES.get(signature.op.removesuffix("_"), {})
    names = {**tables["names"].get(op, {}), **_NAMES.get(op, {}), **own}
    tensors = {**tables["tensors"].get(op, {}), **_TENSORS.get(op, {})}
    parts = [part.name for part in (*signature.inputs, *signature.outputs)]
    parts += [attr.name for attr in signature.attrs]
    return OperatorMapping(
        op=op,
        names={name: names[name] for name in parts if names.get(name, name) != name},
        tensors={p.name: tuple(tensors[p.name]) for p in signature.inputs if tensors.get(p.name)},
    )
