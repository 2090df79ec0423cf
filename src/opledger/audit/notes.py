"""Signed notes (c2sp.org/signed-note): a text, a blank line, and a line for each signature."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass

from opledger.audit.keys import KEY_NAME, PrivateKey, PublicKey
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, VerificationFailed

MAX_SIGNATURES = 100
_SIGNATURE_LINE = re.compile(rf"\N{{EM DASH}} ({KEY_NAME}) (\S+)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_ID_SIZE = 4


@dataclass(frozen=True)
class Note:
    """A parsed note. Do not trust its text until `require_signer` has passed."""

    name: str
    text: str
    signatures: tuple[tuple[str, bytes], ...]

    def require_signer(self, key: PublicKey) -> None:
        """Raise unless `key` signed the text. Other signatures, such as witnesses', are ignored."""
        ours = [
            signature[_ID_SIZE:]
            for signer, signature in self.signatures
            if (signer, signature[:_ID_SIZE]) == (key.name, key.id)
        ]
        if not ours:
            signer, signature = self.signatures[0]
            raise VerificationFailed(
                f"{self.name} is not signed by the key {key.name}+{key.id.hex()}",
                f"It names the key {signer:.256}+{signature[:_ID_SIZE].hex()}.",
            )
        if not all(key.signed(self.text.encode(), signature) for signature in ours):
            raise VerificationFailed(f"{self.name} was altered: its signature does not match it")


def sign_note(text: str, key: PrivateKey) -> str:
    signature = base64.b64encode(key.public.id + key.sign(text.encode())).decode()
    return f"{text}\n\N{EM DASH} {key.name} {signature}\n"


def parse_note(content: str, name: str) -> Note:
    def malformed(why: str) -> InvalidInput:
        return InvalidInput(f"{name} is not a signed note: {why}", "`opledger seal` writes one.")

    text, blank, rest = content.rpartition("\n\n")
    if not (blank and rest.endswith("\n")):
        raise malformed("it needs a text, a blank line and a signature")
    if _CONTROL.search(content):
        raise malformed("it holds a control character")
    lines = rest[:-1].split("\n")
    if len(lines) > MAX_SIGNATURES:
        raise malformed(f"it has more than {MAX_SIGNATURES} signatures")
    signatures = []
    for line in lines:
        match = _SIGNATURE_LINE.fullmatch(line)
        if not match or len(signature := from_base64(match[2])) <= _ID_SIZE:
            raise malformed(f"{abridged(line)} is not a signature")
        signatures.append((match[1], signature))
    return Note(name, f"{text}\n", tuple(signatures))


def from_base64(text: str) -> bytes:
    """Decode canonical base64. Any other text gives empty bytes."""
    with suppress(ValueError):
        data = base64.b64decode(text, validate=True)
        if base64.b64encode(data).decode() == text:
            return data
    return b""
