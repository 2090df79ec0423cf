"""What every event carries."""

from typing import Annotated, ClassVar

from pydantic import Field, StringConstraints

from opledger.domain.base import Model, Name, Provenance, RegistryName, Seq

Time = Annotated[
    str,
    StringConstraints(
        strict=True,
        pattern=r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
        r"T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\.[0-9]{6}Z$",
    ),
]


class Event(Model):
    seq: Seq = Field(description="Position in the log, from 1 and without gaps.")
    commit: Seq = Field(description="The last sequence number of this event's commit.")
    type: str
    v: Seq = Field(description="The schema version of this type of event.")
    time: Time = Field(description="UTC, by the writer's clock.")
    actor: Name = Field(description="Who the writer claimed to be.")
    provenance: Provenance | None = None
    registry: RegistryName


class Record(Event):
    """An event that is looked up by its type, registry and name, until it is retracted."""

    retractable: ClassVar[bool] = True

    name: Name
