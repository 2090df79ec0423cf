"""The task that runs the examples in Paddle's docstrings, and records the calls that they make."""

from __future__ import annotations

import doctest
import importlib
import inspect
import re
from typing import Any

np: Any = importlib.import_module("numpy")
paddle: Any = importlib.import_module("paddle")

MODULES = {
    "F": "paddle.nn.functional", "P": "paddle", "P.linalg": "paddle.linalg", "P.fft": "paddle.fft",
    "P.signal": "paddle.signal", "V": "paddle.vision.ops", "P.geometric": "paddle.geometric",
    "P.incubate": "paddle.incubate", "P.text": "paddle.text",
}  # fmt: skip
# These touch files, other processes or global state. An in-place function saves as the plain one.
_SKIPPED = re.compile(
    r"_$|^(save|load|read_file|decode_jpeg|summary|flops|(set|get|enable|disable)_)"
)
_UNSAFE_EXAMPLE = re.compile(r"download|https?:|open\(|dataset|distributed|pretrained|set_device")
_DATA = {"x", "y", "input", "other", "inputs", "x1", "x2", "data", "arr", "mat2", "vec"}
_POSITIONS = re.compile(r"box|roi|grid|anchor|img|im_|size|shape|offset|var|start|stop|end|step")
_CALLS_PER_FUNCTION = 4
_LARGEST_TENSOR = 2500


class RecordedCall:
    """A call as an expression, in which each tensor is named after its parameter."""

    def __init__(self, name: str, function: Any, args: Any, kwargs: Any) -> None:
        self.tensors: dict[str, Any] = {}
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        texts = []
        for key, value in bound.arguments.items():
            kind = bound.signature.parameters[key].kind
            if kind == inspect.Parameter.VAR_POSITIONAL:
                texts += [self.text(item, "x") for item in value]
            elif kind == inspect.Parameter.POSITIONAL_ONLY:
                texts.append(self.text(value, key))
            elif kind != inspect.Parameter.VAR_KEYWORD and key not in ("name", "out"):
                texts.append(f"{key}={self.text(value, key)}")
        self.expression = f"{name}({', '.join(texts)})"

    def text(self, value: Any, key: str) -> str:
        if isinstance(value, paddle.Tensor):
            values = value.numpy()
            if values.dtype.kind == "c":
                return (
                    f"P.complex({self.tensor(values.real, key)}, {self.tensor(values.imag, key)})"
                )
            return self.tensor(values, key)
        if isinstance(value, (list, tuple)):
            items = "".join(self.text(item, key) + ", " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, (np.generic, np.ndarray)):
            return self.text(value.tolist(), key)
        if isinstance(value, paddle.dtype):
            return repr(str(value).rpartition(".")[2].lower())
        if value is None or isinstance(value, (bool, int, float, str)):
            return repr(value)
        raise TypeError(f"{key} cannot be written down")

    def tensor(self, values: Any, key: str) -> str:
        if values.size > _LARGEST_TENSOR:
            raise ValueError(f"{key} is too large")
        name = f"{key}{len(self.tensors)}"
        is_data = key in _DATA or (values.dtype.kind == "f" and not _POSITIONS.search(key))
        self.tensors[name] = ((str(values.dtype), values.shape, values.tobytes()), is_data)
        return name


def as_float32(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(map(as_float32, value))
    is_real = isinstance(value, paddle.Tensor) and not paddle.is_complex(value)
    return value.astype("float32") if is_real else value


def call_of(name: str, function: Any, args: Any, kwargs: Any) -> RecordedCall:
    """With float32 for data if the function takes that, since many examples hold integers."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    for key in _DATA & set(bound.arguments):
        bound.arguments[key] = as_float32(bound.arguments[key])
    try:
        function(*bound.args, **bound.kwargs)
    except Exception:
        return RecordedCall(name, function, args, kwargs)
    return RecordedCall(name, function, bound.args, bound.kwargs)


def calls_in_examples(name: str, module: Any, attribute: str) -> list[RecordedCall]:
    function = getattr(module, attribute)
    examples = doctest.DocTestParser().get_examples(
        re.sub(r"# *doctest:.*", "", function.__doc__ or "")
    )
    if any(_UNSAFE_EXAMPLE.search(example.source) for example in examples):
        return []
    calls: list[RecordedCall] = []

    def recording(*args: Any, **kwargs: Any) -> Any:
        install(function)
        try:
            result = function(*args, **kwargs)
            calls.append(call_of(name, function, args, kwargs))
        finally:
            install(recording)
        return result

    owners = [o for o in (module, paddle, paddle.Tensor) if vars(o).get(attribute) is function]

    def install(replacement: Any) -> None:
        for owner in owners:
            setattr(owner, attribute, replacement)

    paddle.seed(0)
    np.random.seed(0)
    names: dict[str, Any] = {"paddle": paddle}
    install(recording)
    for example in examples:
        try:
            exec(example.source, names)
        except Exception:  # some need a GPU, and some show an error
            continue
    install(function)
    paddle.disable_static()
    return calls


def choices(function: Any) -> dict[str, list[str]]:
    """By parameter, the words that its documentation quotes."""
    parts = re.split(r"\n\s*(\w+) ?\([^)\n]*\):", (function.__doc__ or "").split("Returns:")[0])
    return {
        key: list(dict.fromkeys(re.findall(r"[`'\"]([A-Za-z][\w-]*)[`'\"]", text)))
        for key, text in zip(parts[1::2], parts[2::2])  # noqa: B905
    }


def perform(job: Any) -> Any:
    """Yields the names of the functions or, given one, each call with its tensors and choices."""
    if "function" not in job:
        for prefix, path in MODULES.items():
            module = importlib.import_module(path)
            for attribute in sorted(module.__all__):
                is_function = inspect.isroutine(getattr(module, attribute, None))
                if is_function and not _SKIPPED.search(attribute):
                    yield f"{prefix}.{attribute}"
        return
    prefix, _, attribute = job["function"].rpartition(".")
    module = importlib.import_module(MODULES[prefix])
    calls = {
        call.expression: call for call in calls_in_examples(job["function"], module, attribute)
    }
    for call in list(calls.values())[:_CALLS_PER_FUNCTION]:
        yield call.expression, call.tensors, choices(getattr(module, attribute))
