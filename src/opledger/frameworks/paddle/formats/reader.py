"""Telling Paddle's files apart by their content."""

import re
from pathlib import Path

from opledger.analysis.locating import HEAD_BYTES
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc

MAX_PROGRAM_BYTES = 512 * 2**20

# Field 1 and its length, then a block whose index is 0, then the tag of its parent.
_PROGRAM_DESC = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10")
# A tensor's version, its count of LoD levels and another version: all zero.
_WEIGHTS = re.compile(rb"\x00{16}[^\x00]\x00{3}\x08")
_JSON = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*[{\[]")
_PIR = re.compile(rb'"magic"\s*:\s*"pir"|"#"\s*:\s*"(region_0|block_0|1\.\w+)"')


def is_program_desc(head: bytes) -> bool:
    return bool(_PROGRAM_DESC.match(head))


def is_pir(head: bytes) -> bool:
    return _is_json(head) and bool(_PIR.search(head.replace(b"\0", b"")))


def _is_json(head: bytes) -> bool:
    return bool(_JSON.match(head.replace(b"\0", b"")))


def read_program(path: Path) -> PaddleProgram:
    """Raises InvalidInput. A file that is no program is refused on its first bytes."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            if _WEIGHTS.match(head):
                raise InvalidInput(
                    f"{path} holds weights, not a program",
                    "Name its folder, or the .pdmodel, .json or __model__ file beside it.",
                )
            if not (is_program_desc(head) or _is_json(head) or b'"base_code"' in head):
                cut = head[:1] == b"\x0a" and len(head) < 10
                cause = "cut off" if cut else "neither a Paddle ProgramDesc nor PIR JSON"
                raise InvalidInput(f"{path} is {cause}")
            if (size := path.stat().st_size) > MAX_PROGRAM_BYTES:
                raise InvalidInput(f"{path} has {size:,} bytes; the limit for a program is 512 MiB")
            data = head + file.read()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    return (ProgramDesc if is_program_desc(head) else Pir)(data, str(path))
