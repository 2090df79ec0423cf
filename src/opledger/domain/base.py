"""What every stored model shares: immutability, text limits and readable validation errors."""

from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from opledger.domain.errors import InvalidInput

MAX_NAME = 256
MAX_TEXT = 65_536

_NAME = r"^[^\s\x00-\x1f\x7f-\x9f]([^\x00-\x1f\x7f-\x9f]*[^\s\x00-\x1f\x7f-\x9f])?$"
_REGISTRY = r"^\w[\w.-]*$"
_PATTERN_MEANINGS = {
    _NAME: "must not be empty, hold control characters, or begin or end with a space",
    _REGISTRY: "must be letters, digits, '_', '.' and '-'",
}

Name = Annotated[str, StringConstraints(strict=True, max_length=MAX_NAME, pattern=_NAME)]
RegistryName = Annotated[
    str, StringConstraints(strict=True, max_length=MAX_NAME, pattern=_REGISTRY)
]
Text = Annotated[str, StringConstraints(strict=True, max_length=MAX_TEXT)]
Seq = Annotated[int, Field(strict=True, ge=1, lt=2**63)]
Count = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Sha256 = Annotated[str, StringConstraints(strict=True, pattern=r"^[0-9a-f]{64}$")]


class Model(BaseModel):
    # Validators are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    if not TYPE_CHECKING:  # type checkers must keep seeing the fields as arguments

        def __init__(self, /, **fields: Any) -> None:
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise InvalidInput(f"bad {type(self).__name__}: {explain(error)}") from None

        # Without this mark pydantic calls __init__ for nested models too, and an error loses
        # the path to its field. There is no public way to say so.
        __init__.__pydantic_base_init__ = True


class Provenance(Model):
    """Where a fact was read."""

    source: Text | None = Field(default=None, description="What was read, such as a wheel.")
    file: Text | None = None
    line: Seq | None = None
    commit: Text | None = Field(default=None, description="A commit of the source repository.")
    author: Text | None = Field(default=None, description="The name of that commit's author.")
    date: Text | None = Field(default=None, description="That commit's author date, in ISO 8601.")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        commit = f"at {self.commit[:12]}" if self.commit else None
        authored = ", ".join(filter(None, (self.author, (self.date or "")[:10])))
        return " ".join(filter(None, (place or self.source, commit, authored and f"({authored})")))


class Sourced(Model):
    """A fact with a provenance, which is stored on its event and ignored in comparisons."""

    provenance: Provenance | None = Field(default=None, exclude=True, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


M = TypeVar("M", bound=BaseModel)


def build(model: type[M], what: str, /, **fields: Any) -> M:
    """Validate `fields`, naming `what` in the error."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(f"{what}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """The first few problems, each with its field and the offending value."""
    problems = []
    for problem in error.errors(include_url=False)[:3]:
        pattern = problem.get("ctx", {}).get("pattern", "")
        message = _PATTERN_MEANINGS.get(pattern, problem["msg"].removeprefix("Value error, "))
        field = ".".join(map(str, problem["loc"]))
        if field and isinstance(problem["input"], str | int | float):
            field += f" {abridged(problem['input'])}"
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)


def abridged(value: object) -> str:
    import reprlib

    try:
        return reprlib.repr(value)
    except ValueError:  # an integer with more digits than Python will print
        return "a huge number"
