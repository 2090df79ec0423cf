"""ONNX: the checking and migration of .onnx files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opledger.runtimes.onnx.installation import import_onnx

__all__ = ["import_onnx"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opledger.runtimes.onnx import installation

    return getattr(installation, name)
