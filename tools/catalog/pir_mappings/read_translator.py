"""Runs inside Paddle 3, and writes the tables by which it translates a ProgramDesc into PIR.

    python read_translator.py TABLES.json

No Python binding reaches them, so they are read in the layout of libstdc++ on x86-64.
"""

import ctypes
import importlib
import json
import sys
from collections.abc import Callable
from typing import Any

_TABLES = "_ZZN6paddle10translator16OpNameNormalizer8instanceEvE16OpNameNormalizer"
_MAP_BYTES, _STRING_BYTES = 56, 32


def word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def string(address: int) -> str:
    return ctypes.string_at(word(address), word(address + 8)).decode()


def strings(address: int) -> list[str]:
    return [string(item) for item in range(word(address), word(address + 8), _STRING_BYTES)]


def table(address: int, read_value: Callable[[int], Any]) -> dict[str, Any]:
    """An unordered_map with string keys: a linked list, whose head is its third word."""
    found, entry = {}, word(address + 16)
    while entry:
        found[string(entry + 8)] = read_value(entry + 8 + _STRING_BYTES)
        entry = word(entry)
    return found


def translate_something(paddle: Any) -> None:
    """The tables are filled on first use."""
    core = paddle.base.core
    program = core.ProgramDesc()
    variable = program.block(0).var(b"x")
    variable.set_type(core.VarDesc.VarType.DENSE_TENSOR)
    variable.set_shape([1])
    variable.set_dtype(core.VarDesc.VarType.FP32)
    variable.set_persistable(True)
    op = program.block(0).append_op()
    op.set_type("abs")
    op.set_input("X", ["x"])
    op.set_output("Out", ["x"])
    paddle.pir.translate_to_pir(program)


def main(path: str) -> None:
    paddle = importlib.import_module("paddle")
    translate_something(paddle)
    library = ctypes.CDLL(sys.modules[paddle.base.core.OpDesc.__module__].__file__)
    start = ctypes.addressof(ctypes.c_char.in_dll(library, _TABLES))
    tables = {
        "operators": table(start, string),
        "names": table(start + _MAP_BYTES, lambda inner: table(inner, string)),
        "tensors": table(start + 2 * _MAP_BYTES, lambda inner: table(inner, strings)),
    }
    with open(path, "w", encoding="utf-8") as file:
        json.dump(tables, file, sort_keys=True)


if __name__ == "__main__":
    main(sys.argv[1])
