"""Loading and saving. The form of a file is recognised by its content."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.domain.strategies import MAX_CONTENT_BYTES
from opledger.frameworks.mindspore import json_form, protobuf_form
from opledger.frameworks.mindspore.fields import first_few
from opledger.frameworks.mindspore.model import Content, FileFormat, LoadedFile
from opledger.frameworks.mindspore.warnings import warnings_for
from opledger.store.files import StrPath

_FORMAT_OF_SUFFIX: dict[str, FileFormat] = {".json": "json", ".ckpt": "protobuf", ".pb": "protobuf"}
# Only for the error message: the first tensor's type in a checkpoint, or a safetensors header.
_WEIGHTS = re.compile(
    rb'\n.{1,1024}?\x12[\x03-\x0a](B?Float|U?Int|Complex|Bool|str)\d*\x1a|.{4}\0{4}\{"', re.DOTALL
)


def load(path: StrPath) -> Content:
    """Read a Strategy or Groups. Raises InvalidInput, and warns of likely mistakes."""
    content = _read(path)
    warn_about(path, [*_misleading_suffix(path, origin_of(content).format), *warnings_for(content)])
    return content


def _read(path: StrPath) -> Content:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_CONTENT_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror or error}") from None
    return decode(data, str(path))


def save(
    content: Content, path: StrPath, *, format: FileFormat | None = None, force: bool = False
) -> None:
    """Write a file atomically, and warn of whatever its form cannot hold.

    The form is `format`, else what the suffix implies, else the one that `content` was read in.
    An object that was read in that form is written back byte for byte. A file that is not
    a strategy or group file is replaced only with `force`.
    """
    origin = content._origin
    format = format_for(path, format, origin.format if origin else "protobuf")
    data, lost = encode(content, format)
    write(data, path, format, "a strategy or group file", lambda old: True, force=force)
    warn_about(path, lost if origin else [*lost, *warnings_for(content)])


def write(
    data: bytes,
    path: StrPath,
    format: FileFormat,
    what: str,
    is_replaceable: Callable[[Content], bool],
    *,
    force: bool,
) -> None:
    """Write `data`. Without `force`, an existing file must be valid and pass `is_replaceable`."""
    from opledger.audit.outputs import writing  # only on use: the audit package is slow to import

    def accepts(existing: StrPath) -> bool:
        try:
            old = _read(existing)
        except InvalidInput:
            return False
        return is_replaceable(old)

    with writing(path, what, accepts, force=force) as file:
        file.write(data)
    warn_about(path, _misleading_suffix(path, format))


def format_for(path: StrPath, asked: FileFormat | None, otherwise: FileFormat) -> FileFormat:
    from opledger.audit.outputs import require_suffix

    if asked is None:
        require_suffix(path, "The formats are protobuf (.ckpt, .pb) and json (.json).")
    elif asked not in get_args(FileFormat):
        raise InvalidInput(f"{abridged(asked)} is not a format", "Choose protobuf or json.")
    return asked or _FORMAT_OF_SUFFIX.get(Path(path).suffix.lower(), otherwise)


def encode(content: Content, format: FileFormat) -> tuple[bytes, list[str]]:
    """Return the bytes, and a warning for each thing that the format cannot hold."""
    origin = content._origin
    if origin and origin.format == format:
        return origin.data, []
    data, lost = (json_form if format == "json" else protobuf_form).write(content)
    if origin and origin.unread:
        lost.append(
            f"lost, because opledger does not interpret it: {first_few(sorted(origin.unread))}"
        )
    return data, lost


def decode(data: bytes, label: str) -> Content:
    try:
        format, content, unread = _recognise(data)
    except InvalidInput as error:
        raise InvalidInput(f"{label}: {error.message}", error.hint) from None
    except RecursionError:
        raise InvalidInput(f"{label}: its JSON is nested too deeply for a strategy") from None
    vars(content)["_origin"] = LoadedFile(label, format, data, unread)
    return content


def origin_of(content: Content) -> LoadedFile:
    """The file that `content` was read from. If it was built in Python, encode it as one."""
    if content._origin:
        return content._origin
    data, lost = encode(content, "protobuf")
    if not lost:
        return LoadedFile("the strategy", "protobuf", data, {})
    data, lost = encode(content, "json")
    warn_about("as JSON", lost)
    return LoadedFile("the strategy", "json", data, {})


def warn_about(subject: object, problems: list[str]) -> None:
    for problem in problems:
        warnings.warn(f"{subject}: {problem}", OpledgerWarning, stacklevel=3)


def _recognise(data: bytes) -> tuple[FileFormat, Content, dict[str, str]]:
    if not data.strip():
        raise InvalidInput("the file is empty")
    if len(data) > MAX_CONTENT_BYTES:
        cause = f"the file is over the limit of {MAX_CONTENT_BYTES // 2**20} MiB"
    else:
        # The first bytes do not decide: a group file can begin with a newline and "{".
        try:
            document = json_form.parse(data)
        except ValueError as error:
            cause = "the file is cut off, damaged, or not a strategy or group file"
            if b"{" in data[:8] or b'"current_stage"' in data:
                cause = f"the file is cut off or not valid JSON: {error}"
        else:
            return "json", *json_form.read(document)
        if (message := protobuf_form.parse(data)) is not None:
            return "protobuf", *protobuf_form.read(message)
    if _WEIGHTS.match(data):
        raise InvalidInput(
            "this is a weights file, not a strategy",
            "The strategy is the file that strategy_ckpt_config names as its save_file.",
        )
    if data.startswith(b"version https://git-lfs"):
        raise InvalidInput("this is a Git LFS pointer, not the file itself", "Run git lfs pull.")
    raise InvalidInput(cause)


def _misleading_suffix(path: StrPath, format: FileFormat) -> list[str]:
    expected = "json" if str(path).endswith(".json") else "protobuf"
    if format == expected:
        return []
    return [f"it holds {format}, but MindSpore goes by the suffix and would read it as {expected}"]
