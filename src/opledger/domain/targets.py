"""What a release says about itself as a target. It is stored in the release's `facts`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import Field

from opledger.domain.base import Model, Name, RegistryName, Seq, Text, build
from opledger.domain.signatures import Signature


class LoadPatch(Model):
    """An edit that a release makes to an operator as it loads a file of an older format."""

    op: Name
    action: Name
    name: Name | None = None
    type: Name | None = None
    length: int | None = None
    value: Any = None


class Reader(Model):
    """How a target reads one framework's models."""

    dialects: tuple[Name, ...] = Field(default=(), description="Paddle's formats that it opens.")
    opsets: dict[Name, Seq] = Field(default_factory=dict, description="The newest, by domain.")
    format_version: int | None = Field(default=None, description="The newest IR or PIR version.")
    follows: Name | None = Field(
        default=None, description="The framework's release whose signatures and rules it shares."
    )
    compared_with: Name | None = Field(
        default=None, description="The framework's release whose results its own were compared to."
    )
    weight_types: tuple[Name, ...] = Field(
        default=(),
        description="The element types of the weights that it loads, with `empty` if it loads one "
        "without items, and `none` if a model need read none. Left out for any.",
    )
    patches: dict[int, tuple[LoadPatch, ...]] = Field(
        default_factory=dict, description="By the format version that they lead to."
    )


class TargetProfile(Model):
    measured_on: Text | None = Field(default=None, description="None if nobody has run it.")
    not_covered: Text | None = Field(default=None, description="What the runs left out.")
    reads: dict[RegistryName, Reader] = Field(
        default_factory=dict, description="By framework, other than its own."
    )

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any], ref: str) -> "TargetProfile":
        fields = {name: facts[name] for name in cls.model_fields if name in facts}
        if "consumes" in facts:  # the form for one framework, which has no nesting
            reader = {"dialects": ["program"], **_renamed(facts, _CONSUMER_KEYS)}
            fields.setdefault("reads", {str(facts["consumes"]): reader})
        return build(cls, f"the facts of {ref}", **fields)

    def as_facts(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


_CONSUMER_KEYS = {"dialects": "dialects", "compared_with": "compared_with"}
_RELEASE_KEYS = {
    "domains": "opsets",
    "ir_version": "format_version",
    "pir_version": "format_version",
    "pir_patches": "patches",
}


def own_reader(facts: Mapping[str, Any], ref: str) -> Reader:
    """How a framework's release reads that framework's models."""
    return build(Reader, f"the facts of {ref}", **_renamed(facts, _RELEASE_KEYS))


def _renamed(facts: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {field: facts[key] for key, field in keys.items() if key in facts}


class Traits(NamedTuple):
    """The entries of a signature's `traits` that decide whether a node runs."""

    cpu_kernel: bool | None = None
    """None if it is not known."""
    cpu_dtypes: frozenset[str] = frozenset()
    """Empty if they are not known."""
    dtype_from: str | None = None
    """The input or attribute whose type chooses the kernel."""
    any_arity: bool = False
    since_opset: int = 1
    deprecated: bool = False

    @classmethod
    def of(cls, signature: Signature | None) -> "Traits":
        traits = signature.traits if signature else {}
        return cls(
            bool(traits["cpu_kernel"]) if "cpu_kernel" in traits else None,
            frozenset(filter(None, str(traits.get("cpu_dtypes", "")).split(","))),
            str(traits.get("dtype_from", "")).partition(",")[0] or None,
            bool(traits.get("any_arity")),
            int(traits.get("since_opset", 1)),
            bool(traits.get("deprecated")),
        )
