"""The events that keep the history of parallel strategy files."""

import base64
import hashlib
import zlib
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, StrictStr, model_validator

from opledger.domain.base import Seq, Sha256, Text
from opledger.domain.envelope import Record

MAX_CONTENT_BYTES = 32 * 2**20


class StrategyContentStored(Record):
    """The bytes of a file, stored once however many revisions have them."""

    retractable: ClassVar[bool] = False  # revisions point at it; they are what is retracted

    type: Literal["StrategyContentStored"]
    name: Sha256 = Field(description="The SHA-256 of the file.")
    size: Annotated[int, Field(strict=True, ge=1, le=MAX_CONTENT_BYTES)]
    zlib_base64: StrictStr = Field(description="The file, compressed (RFC 1950), in base64.")

    @staticmethod
    def fields_for(data: bytes) -> dict[str, Any]:
        return {
            "name": hashlib.sha256(data).hexdigest(),
            "size": len(data),
            "zlib_base64": base64.b64encode(zlib.compress(data, 9)).decode("ascii"),
        }

    def data(self) -> bytes:
        """The file. Never inflates more than one byte past the stated size."""
        stream = zlib.decompressobj()
        try:
            packed = base64.b64decode(self.zlib_base64, validate=True)
            data = stream.decompress(packed, self.size + 1)
        except (ValueError, zlib.error):
            raise ValueError("the content is not zlib data in base64") from None
        if len(data) != self.size or not stream.eof or stream.unused_data:
            raise ValueError(f"the content is not the stated {self.size} bytes")
        if hashlib.sha256(data).hexdigest() != self.name:
            raise ValueError("the content does not have the stated SHA-256")
        return data

    @model_validator(mode="after")
    def _is_whole(self) -> "StrategyContentStored":
        self.data()
        return self


class StrategyRecorded(Record):
    """One revision of a named strategy."""

    type: Literal["StrategyRecorded"]
    revision: Seq = Field(description="From 1. A retracted revision's number is never used again.")
    content: Seq = Field(description="The StrategyContentStored event that holds the file.")
    sha256: Sha256
    format: Literal["protobuf", "json"]
    note: Text = ""

    @model_validator(mode="after")
    def _follows_its_content(self) -> "StrategyRecorded":
        if self.content >= self.seq:
            raise ValueError(f"content must be an earlier event, not {self.content}")
        return self
