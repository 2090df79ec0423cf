"""Which kernels a release has for the CPU without oneDNN, and for which element types."""

import re
from collections.abc import Mapping, Sequence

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

    def traits(self, kernel: str, op: str | None = None) -> Traits:
        """`cpu_kernel` and `cpu_dtypes`, from the shared `kernel` and those registered for `op`."""
        if not self._libraries:
            return {}
        keys = [*self._libraries.get("function", {}).get(kernel, ())]
        keys += self._libraries.get("structure", {}).get(kernel, ())
        for library in ("structure", "fluid", "by_operator"):
            keys += self._libraries.get(library, {}).get(op or kernel, ())
        matches = (_PHI_KEY.fullmatch(key) or _FLUID_KEY.search(key) for key in keys)
        found = {match["dtype"] for match in matches if match}
        if not found:
            return {"cpu_kernel": False}
        dtypes = sorted({_CPP_TYPES.get(name, name.removesuffix("_t")) for name in found})
        return {"cpu_kernel": True, "cpu_dtypes": ",".join(dtypes)}
