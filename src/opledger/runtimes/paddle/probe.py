"""Runs inside the interpreter that has Paddle, and writes what it finds as JSON.

    python probe.py REPORT.json

It must work on Python 3.7, with nothing but the standard library and Paddle. It only collects:
the modules beside it interpret the report.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import mmap
import os
import platform
import re
import struct
import sys
import tempfile
from typing import Any

_HEADERS = (
    "fluid/pir/dialect/operator/ir/pd_op.h",
    "fluid/pir/dialect/operator/ir/manual_op.h",
    "fluid/pir/dialect/operator/ir/control_flow_op.h",
    "fluid/pir/dialect/operator/ir/manual_pylayer_op.h",
    "pir/include/core/builtin_op.h",
    "pir/include/dialect/control_flow/ir/cf_op.h",
)
_CLASS = re.compile(r"^class\s+(?:[A-Z_]+\s+)?(\w+)\s*:(.*?)^};", re.DOTALL | re.MULTILINE)
_OP_NAME = re.compile(r'\bname\(\)\s*\{\s*return\s+"([\w.]+)"')


def plain(value: Any) -> Any:
    """A default as JSON. What JSON cannot hold becomes an object that says so."""
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value).__name__ == "Scalar":
        return plain(value.value())
    return {"unreadable": type(value).__name__}


def read_change(update: Any) -> dict[str, Any]:
    info = update.info()
    change = {"kind": int(update.type()), "remark": info.remark()}
    if hasattr(info, "name"):
        change["name"] = info.name()
    if hasattr(info, "default_value"):
        try:
            change["default"] = plain(info.default_value())
        except TypeError:  # C++ holds "no value", which the binding cannot convert
            change["no_default"] = True
    return change


def read_histories(core: Any) -> dict[str, Any]:
    if not hasattr(core, "get_op_version_map"):
        return {}
    return {
        op: [
            {"note": step.note(), "changes": [read_change(u) for u in step.version_desc().infos()]}
            for step in version.checkpoints()
        ]
        for op, version in core.get_op_version_map().items()
    }


def read_protos(core: Any, framework: Any) -> dict[str, Any]:
    def ports(variables: Any) -> list[Any]:
        return [[port.name, is_optional(port), port.duplicable] for port in variables]

    def is_optional(port: Any) -> bool:
        # Releases that have no notion of "extra" demand intermediate outputs too.
        return bool(
            port.dispensable or (hasattr(port, "extra") and (port.extra or port.intermediate))
        )

    protos = {}
    for proto in framework.get_all_op_protos():
        op = proto.type
        defaults = core.get_op_attrs_default_value(op.encode())
        extras = core.get_op_extra_attrs(op) if hasattr(core, "get_op_extra_attrs") else {}
        protos[op] = {
            "inputs": ports(proto.inputs),
            "outputs": ports(proto.outputs),
            "attrs": [[a.name, a.type, getattr(a, "extra", False)] for a in proto.attrs],
            "tensor_attrs": [a.name for a in proto.attrs if getattr(a, "support_tensor", False)],
            "defaults": {name: plain(value) for name, value in defaults.items()},
            "extras": {name: plain(value) for name, value in extras.items()},
        }
        if hasattr(core, "_get_phi_kernel_name"):
            protos[op]["kernel"] = core._get_phi_kernel_name(op)
    return protos


def read_kernels(core: Any) -> dict[str, Any]:
    """Kernel keys as Paddle prints them, for its older (fluid) and its newer (phi) library."""
    if not hasattr(core, "_get_registered_phi_kernels"):
        listing = getattr(core, "_get_all_register_op_kernels", None)
        return {"by_operator": listing()} if listing else {}
    return {
        "fluid": core._get_all_register_op_kernels("fluid"),
        "function": core._get_registered_phi_kernels("function"),
        "structure": core._get_registered_phi_kernels("structure"),
    }


def read_declarations(package: str) -> dict[str, Any]:
    """Each PIR operator's C++ class and its declaration, from the headers in the wheel."""
    declarations = {}
    for header in _HEADERS:
        path = os.path.join(package, "include", "paddle", *header.split("/"))
        if os.path.exists(path):
            with open(path, encoding="utf-8") as file:
                for class_name, body in _CLASS.findall(file.read()):
                    name = _OP_NAME.search(body)
                    if name:
                        declarations[name.group(1)] = {"class": class_name, "text": body}
    return declarations


def read_pir_version(paddle: Any) -> int:
    """The number that this release stamps on the PIR files that it saves."""
    with tempfile.TemporaryDirectory() as folder, paddle.pir_utils.IrGuard():
        paddle.enable_static()
        program = paddle.static.Program()
        with paddle.static.program_guard(program, paddle.static.Program()):
            x = paddle.static.data("x", [1], "float32")
            executor = paddle.static.Executor(paddle.CPUPlace())
            prefix = os.path.join(folder, "model")
            paddle.static.save_inference_model(prefix, [x], [x + x], executor, program=program)
        with open(prefix + ".json", encoding="utf-8") as file:
            return int(json.load(file)["base_code"]["version"])


def read_patches(library: str) -> list[str]:
    """The YAML documents compiled into the library, in the order in which it holds them."""
    documents = []
    with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(b"op_patches:")
        while start >= 0:
            end = data.find(b"\0", start)
            documents.append(data[data.rfind(b"\0", 0, start) + 1 : end].decode())
            start = data.find(b"op_patches:", end)
    return documents


class OpInfoReader:
    """Calls each operator's GetOpInfo(), which alone knows its optional operands and its kernel.

    No Python binding reaches it, so the result is read in the layout of libstdc++ on x86-64:
    a tuple's members last to first, a string as (pointer, length, buffer), a vector as
    (first, last, capacity).
    """

    def __init__(self, library: str) -> None:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise ValueError("unknown layout")
        self._library = ctypes.CDLL(library)
        # The size of the member in the middle varies by release. pow has one input, one
        # attribute and one output, so its result ends with the last of nine pointers.
        self._end = max(index for index, word in enumerate(self._call("PowOp")) if word) + 1
        known = self.read("PowOp")
        if (known["inputs"][0][0], known["attrs"][0][0], known["kernel"]) != ("x", "y", "pow"):
            raise ValueError("unexpected layout")

    def _call(self, class_name: str) -> Any:
        symbol = f"_ZN6paddle7dialect{len(class_name)}{class_name}9GetOpInfoB5cxx11Ev"
        result = (ctypes.c_uint64 * 512)()
        getattr(self._library, symbol)(result)
        return result

    def read(self, class_name: str) -> dict[str, Any]:
        words = self._call(class_name)
        outputs, attrs, inputs = (words[self._end - n : self._end - n + 2] for n in (9, 6, 3))
        return {
            "inputs": self._items(inputs, strings=2, flags=True),
            "attrs": self._items(attrs, strings=3),
            "outputs": self._items(outputs, strings=2, flags=True),
            "kernel": ctypes.string_at(words[11], words[12]).decode(),
            "dtype_from": [name for (name,) in self._items(words[18:20], strings=1)],
        }

    @staticmethod
    def _items(vector: list[int], strings: int, flags: bool = False) -> list[list[Any]]:
        """Structures of `strings` strings, followed with `flags` by `optional` and its padding."""
        items = []
        for address in range(vector[0], vector[1], 32 * strings + 8 * flags):
            item: list[Any] = []
            for field in range(address, address + 32 * strings, 32):
                pointer, length = struct.unpack("2Q", ctypes.string_at(field, 16))
                item.append(ctypes.string_at(pointer, length).decode())
            if flags:
                item.append(ctypes.c_bool.from_address(address + 32 * strings).value)
            items.append(item)
        return items


def read_op_infos(library: str, declarations: dict[str, Any]) -> dict[str, Any]:
    try:
        reader = OpInfoReader(library)
    except (AttributeError, IndexError, OSError, ValueError):  # another compiler's library
        return {}
    infos = {}
    for op, declaration in declarations.items():
        if op.startswith("pd_op.") and "GetOpInfo" in declaration["text"]:
            infos[op] = reader.read(declaration["class"])
    return infos


def save(report: dict[str, Any], path: str) -> None:
    with open(path + ".part", "w", encoding="utf-8") as file:
        json.dump(report, file)
    os.replace(path + ".part", path)


def main(path: str) -> None:
    try:
        paddle = importlib.import_module("paddle")
    except ModuleNotFoundError as error:
        save({"missing": error.name}, path)
        return
    if not (hasattr(paddle, "base") or hasattr(paddle, "fluid")):
        sys.exit("it imports another package named paddle; PaddlePaddle's is paddlepaddle")
    base = "paddle.base" if hasattr(paddle, "base") else "paddle.fluid"
    core, framework = (importlib.import_module(base + name) for name in (".core", ".framework"))
    version = importlib.import_module("paddle.version")
    report = {
        "version": version.full_version,
        "commit": version.commit,
        "histories": read_histories(core),
        "protos": read_protos(core, framework),
        "kernels": read_kernels(core),
    }
    if hasattr(core, "serialize_pir_program"):
        library = str(sys.modules[core.OpDesc.__module__].__file__)
        declarations = read_declarations(paddle.__path__[0])
        report["pir"] = {
            "version": read_pir_version(paddle),
            "patches": read_patches(library),
            "declarations": declarations,
        }
        save(report, path)  # so that a crash in native code loses only what follows
        report["pir"]["infos"] = read_op_infos(library, declarations)
    save(report, path)


if __name__ == "__main__":
    main(sys.argv[1])
