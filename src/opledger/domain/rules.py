"""What a change means for a saved model, when it matters, and how to rewrite it.

A rule is data. It may name a graph rewrite, but never holds code.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, field_validator, model_validator

from opledger.domain.base import Model, Name, Seq, Sourced, Text
from opledger.domain.values import Value

Effect = Literal["same", "differs", "fails", "unknown"]
Direction = Literal["up", "down"]
PortName = Name | Annotated[StrictInt, Field(ge=0)]
"""An input or output, by its name in the signature or by its position."""

MAX_CONDITION_DEPTH = 16
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "one_of", "none_of")


def _plain_json(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError, RecursionError):
        raise ValueError('must be plain JSON; write "nan", "inf" and "-inf" as text') from None


def _typed(value: Any) -> Any:
    return value if value is None or isinstance(value, Value | dict) else Value.of(value)


Json = Annotated[Any, BeforeValidator(_plain_json)]
Typed = Annotated[Value | None, BeforeValidator(_typed)]


class Condition(Model):
    """A question about one node, answered yes, no or cannot tell.

    It has one subject: `attr`, `input`, `output`, `any_of`, `all_of`, `negate` or `test`.
    Every comparison given must hold. An absent attribute reads as its default.
    """

    attr: Name | None = None
    input: PortName | None = None
    output: PortName | None = None
    of: Literal["value", "length", "dtype", "rank", "shape"] = Field(
        default="value", description="What to compare. An input has a value if it is a constant."
    )
    present: StrictBool | None = None
    eq: Json = None
    ne: Json = None
    lt: Json = Field(default=None, description="Orderings hold for a list if any item meets them.")
    le: Json = None
    gt: Json = None
    ge: Json = None
    one_of: tuple[Json, ...] | None = None
    none_of: tuple[Json, ...] | None = None
    any_of: tuple["Condition", ...] = ()
    all_of: tuple["Condition", ...] = ()
    negate: "Condition | None" = None
    test: Name | None = Field(default=None, description="A function that the framework registers.")

    @model_validator(mode="after")
    def _well_formed(self) -> "Condition":
        slots = sum(slot is not None for slot in (self.attr, self.input, self.output))
        if slots + sum(map(bool, (self.any_of, self.all_of, self.negate, self.test))) != 1:
            raise ValueError(
                "a condition has exactly one of attr, input, output, any_of, all_of, negate, test"
            )
        if bool(slots) != (bool(self.comparisons()) or self.present is not None):
            raise ValueError(
                f"attr, input and output, and only they, take present or {', '.join(COMPARISONS)}"
            )
        if self.attr and self.of not in ("value", "length"):
            raise ValueError(f"an attribute has no {self.of}")
        for bound in (self.lt, self.le, self.gt, self.ge):
            if bound is not None and type(bound) not in (int, float):
                raise ValueError("lt, le, gt and ge take a number")
        if self._depth() > MAX_CONDITION_DEPTH:
            raise ValueError(f"conditions nest at most {MAX_CONDITION_DEPTH} deep")
        return self

    def comparisons(self) -> list[tuple[str, Any]]:
        pairs = ((name, getattr(self, name)) for name in COMPARISONS)
        return [(name, operand) for name, operand in pairs if operand is not None]

    def _depth(self) -> int:
        inner = (*self.any_of, *self.all_of, *([self.negate] if self.negate else []))
        return 1 + max((condition._depth() for condition in inner), default=0)


Verb = Literal[
    "rename_op", "rename_attr", "set_attr", "fill_attr", "drop_attr", "retype_attr", "map_attr",
    "rename_input", "drop_input", "rename_output", "drop_output",
    "attr_to_input", "input_to_attr", "rewrite",
]  # fmt: skip

_STEP_NEEDS: dict[str, tuple[str, ...]] = {
    "rename_op": ("to",),
    "set_attr": ("name", "value"),
    "fill_attr": ("name", "value"),
    "map_attr": ("name", "values"),
    **dict.fromkeys(("drop_attr", "drop_input", "drop_output", "rewrite"), ("name",)),
}


class Step(Model):
    """One edit to a node. `rewrite` calls the graph rewrite registered under `name`."""

    do: Verb
    name: PortName | None = None
    to: PortName | None = Field(default=None, description="The new name, or the new type.")
    value: Typed = None
    values: tuple[tuple[Json, Json], ...] = Field(default=(), description="Pairs of old and new.")
    args: dict[Name, Json] = Field(default_factory=dict, description="For a graph rewrite.")
    when: tuple[Condition, ...] = Field(default=(), description="Skip the step unless all hold.")
    dialect: Name | None = Field(default=None, description="Skip the step in other dialects.")

    @model_validator(mode="after")
    def _complete(self) -> "Step":
        for field in _STEP_NEEDS.get(self.do, ("name", "to")):
            if getattr(self, field) in (None, ()):
                raise ValueError(f"{self.do} needs `{field}`")
        return self


class Rule(Sourced):
    """One change to an operator. The new behaviour holds from `since`, and before `until`.

    A model goes `up` from the old behaviour to the new, and `down` the other way. Without
    `since` and `until`, the new behaviour is that of checkpoint `version` and later.
    """

    name: Name = Field(description="Unique in its registry; a later rule replaces an earlier one.")
    ops: dict[Name, Name] = Field(description="The operator's name in each dialect.")
    effect: Effect = Field(description="On a node that meets the conditions. Others are the same.")
    summary: Text
    version: Seq | None = Field(default=None, description="The checkpoint that this explains.")
    also: dict[Name, tuple[Name, ...]] = Field(
        default_factory=dict, description="By dialect, further operators that changed alike."
    )
    after: Name | None = Field(
        default=None,
        description="The last release measured with the old behaviour, if others lie between it "
        "and `since`. Those may behave either way.",
    )
    since: Name | None = Field(default=None, description="The first release with the new one.")
    until: Name | None = Field(default=None, description="The first with the old one again.")
    direction: Literal["both", "up", "down", "always"] = Field(
        default="both",
        description="`always` is any model on a target with the new behaviour, whoever saved it.",
    )
    engine: Name | None = Field(
        default=None, description="Set if it holds only on another engine: then it is a warning."
    )
    when: tuple[Condition, ...] = Field(default=(), description="It applies if all of these hold,")
    unless: tuple[Condition, ...] = Field(default=(), description="but not if all of these do.")
    aliases: dict[Name, dict[Name, Name]] = Field(
        default_factory=dict,
        description="By dialect, its names for the attributes, inputs and outputs named here.",
    )
    explains: tuple[Name, ...] = Field(
        default=(),
        description="Attributes, inputs and outputs on which this overrides the signatures.",
    )
    undoes: Name | None = Field(
        default=None,
        description="For a target that follows a release: the rule of that release whose old "
        "behaviour such a node keeps there.",
    )
    says: Text | None = Field(default=None, description="The error that the target gives.")
    up: tuple[Step, ...] = Field(default=(), description="Keeps the result, going up or `always`.")
    down: tuple[Step, ...] = Field(default=(), description="Keeps the result, going down.")
    lossy: StrictBool = Field(default=False, description="The steps may change the result.")

    @field_validator("after", "since", "until", mode="before")
    @classmethod
    def _release_name(cls, name: Any) -> Any:
        return str(name) if type(name) is int else name

    @model_validator(mode="after")
    def _consistent(self) -> "Rule":
        if not self.ops:
            raise ValueError("a rule names its operator in at least one dialect")
        if self.after and not self.since:
            raise ValueError("`after` needs `since`")
        return self

    def operators(self) -> list[tuple[str, str]]:
        """Every dialect and operator that the rule covers."""
        further = [(dialect, op) for dialect, ops in self.also.items() for op in ops]
        return list(dict.fromkeys([*self.ops.items(), *further]))

    def steps(self, direction: Direction) -> tuple[Step, ...]:
        """The steps for `up` or for `down`."""
        return self.up if direction == "up" else self.down
