"""Which kernels a release has for the CPU without oneDNN, and for which element types."""

import re
from collections.abc import Iterable, Mapping, Sequence

Traits = dict[str, bool | int | str]

_PHI_KEY = re.compile(r"\(CPU, (?!ONEDNN|MKLDNN).*, (?P<dtype>\w+)\)")
_FLUID_KEY = re.compile(
    r"data_type\[(?:[\w:]*::)?(?P<dtype>[^]]+)].*place\[(?:CPUPlace|Place\(cpu\))].*\[PLAIN]"
)
_CPP_TYPES = {
    "float": "float32", "double": "float64", "int": "int32",
    "complex<float>": "complex64", "complex<double>": "complex128",
}  # fmt: skip


class Kernels:
    """The kernels of a probe's report, by library and name."""

    def __init__(self, libraries: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
        self._libraries = libraries

    def traits(self, names: Iterable[str]) -> Traits:
        """`cpu_kernel` and `cpu_dtypes` of an operator that may use any of these kernels."""
        if not self._libraries:
            return {}
        keys = (
            key
            for name in names
            for library in self._libraries.values()
            for key in library.get(name, ())
        )
        matches = (_PHI_KEY.fullmatch(key) or _FLUID_KEY.search(key) for key in keys)
        found = {match["dtype"] for match in matches if match}
        dtypes = sorted({_CPP_TYPES.get(name, name.removesuffix("_t")) for name in found})
        return {"cpu_kernel": True, "cpu_dtypes": ",".join(dtypes)} if dtypes else _NONE.copy()

    def has_own_kernel(self, op: str) -> bool:
        """Whether a kernel is registered for the operator itself, not as a shared function."""
        return any(op in kernels for name, kernels in self._libraries.items() if name != "function")


_NONE: Traits = {"cpu_kernel": False}
