"""Ed25519 keys, in the one-line forms that signed notes use: NAME+ID+BASE64."""

import base64
import os
import re
import secrets
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from opledger.audit.files import PRIVATE_KEY_PREFIX, read_note
from opledger.domain.base import MAX_NAME, abridged
from opledger.domain.errors import InvalidInput, StorageError
from opledger.store.files import StrPath, sync_folder

KEY_NAME = r"[^\s+\x00-\x1f\x7f-\x9f\ud800-\udfff]+"
_KEY = re.compile(rf"({KEY_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})")
_ED25519 = b"\x01"
_NEW_KEY_HINT = "`opledger seal --new-key PATH` makes a private key, and PATH.pub for auditors."


@dataclass(frozen=True)
class PublicKey:
    name: str
    raw: bytes

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.raw).digest()[:4]

    def signed(self, message: bytes, signature: bytes) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            Ed25519PublicKey.from_public_bytes(self.raw).verify(signature, message)
        except InvalidSignature:
            return False
        return True

    def encode(self, material: bytes) -> str:
        return f"{self.name}+{self.id.hex()}+{base64.b64encode(_ED25519 + material).decode()}"

    def __str__(self) -> str:
        return self.encode(self.raw)


@dataclass(frozen=True)
class PrivateKey:
    name: str
    seed: bytes = field(repr=False)

    @property
    def public(self) -> PublicKey:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        derived = Ed25519PrivateKey.from_private_bytes(self.seed).public_key()
        return PublicKey(self.name, derived.public_bytes_raw())

    def sign(self, message: bytes) -> bytes:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes(self.seed).sign(message)


def create_key(path: StrPath, *, origin: str | None = None) -> str:
    """Write a private key to `path` and its public key to `path`.pub, and return the public one.

    `origin` names the ledger in its seals, as in example.com/ops. No file is ever replaced.
    """
    name = f"opledger/{secrets.token_hex(4)}" if origin is None else origin
    if len(name) > MAX_NAME or not re.fullmatch(KEY_NAME, name):
        raise InvalidInput(
            f"{abridged(name)} cannot be an origin",
            f"Use up to {MAX_NAME} characters, without spaces or '+', as in example.com/ops.",
        )
    key = PrivateKey(name, secrets.token_bytes(32))
    _create(Path(path), PRIVATE_KEY_PREFIX + key.public.encode(key.seed), 0o600)
    try:
        _create(Path(f"{os.fspath(path)}.pub"), str(key.public), 0o644)
    except BaseException:
        os.unlink(path)
        raise
    return str(key.public)


def _create(path: Path, line: str, mode: int) -> None:
    created = False
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            created = True
            file.write(f"{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())
    except FileExistsError:
        raise InvalidInput(
            f"{path} already exists, and a key never replaces a file",
            "Sign with an existing key by passing --key, or choose another name.",
        ) from None
    except OSError as error:
        if created:
            with suppress(OSError):
                path.unlink()
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
    sync_folder(path.parent)


def read_private_key(path: StrPath) -> PrivateKey:
    key = _read(path)
    if isinstance(key, PublicKey):
        raise InvalidInput(f"{path} is a public key, and sealing needs the private one")
    found = os.stat(path)
    if os.name == "posix" and stat.S_ISREG(found.st_mode) and found.st_mode & 0o077:
        raise InvalidInput(
            f"the private key {path} is open to other users (mode {found.st_mode & 0o777:o})",
            f"Run `chmod 600 {path}`, or make a new key if someone may have read it.",
        )
    return key


def read_public_key(key: StrPath) -> PublicKey:
    """Read a public key from its text, its file, or the private key's file."""
    found = _parse(key, "the key") if isinstance(key, str) and _KEY.fullmatch(key) else _read(key)
    return found if isinstance(found, PublicKey) else found.public


def _read(path: StrPath) -> PublicKey | PrivateKey:
    if os.fspath(path).startswith(PRIVATE_KEY_PREFIX):  # any other message would repeat it
        raise InvalidInput("give the path of a private key, never its text")
    if not os.path.exists(path):
        raise InvalidInput(f"no key at {path}: it does not exist", _NEW_KEY_HINT)
    return _parse(read_note(path).strip(), os.fspath(path))


def _parse(text: str, where: str) -> PublicKey | PrivateKey:
    match = _KEY.fullmatch(text.removeprefix(PRIVATE_KEY_PREFIX))
    material = base64.b64decode(match[3]) if match else b""
    if not (match and material.startswith(_ED25519)):
        raise InvalidInput(
            f"{where} is not an Ed25519 key of the form NAME+ID+BASE64", _NEW_KEY_HINT
        )
    kind = PrivateKey if text.startswith(PRIVATE_KEY_PREFIX) else PublicKey
    key = kind(match[1], material[1:])
    if (key if isinstance(key, PublicKey) else key.public).id.hex() != match[2]:
        raise InvalidInput(f"{where} is damaged: its ID is not that of its name and key")
    return key
