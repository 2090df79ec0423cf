"""The packages of the `onnx` extra, which nothing imports until a job needs them."""

import importlib

from opledger.domain.errors import MissingDependency

REGISTRY = "onnx"
REFERENCE_RUNTIME = "onnxruntime"
DEFAULT_DOMAIN = "ai.onnx"
"""Our name for the domain that models write as an empty string."""


def require(job: str, package: str = "onnx") -> None:
    try:
        importlib.import_module(package)
    except ImportError:
        raise MissingDependency(job, "onnx") from None


def dialect_of(domain: str) -> str:
    return domain or DEFAULT_DOMAIN


def domain_of(dialect: str) -> str:
    return "" if dialect == DEFAULT_DOMAIN else dialect


def opset_name(dialect: str, version: int) -> str:
    return f"opset {version}" if dialect == DEFAULT_DOMAIN else f"{dialect} opset {version}"
