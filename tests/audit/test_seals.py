import base64
import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from opledger import InvalidInput, Ledger, VerificationFailed, audit
from opledger.audit.keys import read_private_key, read_public_key
from opledger.audit.notes import parse_note, sign_note
from tests.audit.samples import files_here, tamper, write

posix_only = pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")


def test_the_specifications_example_verifies_and_no_change_to_it_does(shared):
    folder = shared / "audit" / "c2sp"
    key, text = read_public_key(folder / "example.vkey"), (folder / "example.note").read_bytes()
    note = parse_note(text.decode(), "example")
    note.require_signer(key)
    assert note.text == "This is an example message.\n"
    assert str(key) == (folder / "example.vkey").read_text("utf-8").strip()
    for index, letter in enumerate(content := text.decode()):
        changed = content[:index] + chr(ord(letter) ^ 1) + content[index + 1 :]
        with pytest.raises((InvalidInput, VerificationFailed)):
            parse_note(changed, "example").require_signer(key)


def test_a_seal_can_be_checked_without_opledger(sample, cli):
    result = cli("seal", "--new-key", "k", "--origin", "example.com/ops")
    text, signature = result.stdout.split("\n\n")
    head = sample.head()
    assert text == f"example.com/ops\n{head.size}\n{base64.b64encode(head.root).decode()}"
    dash, name, signed = signature.split()
    owner, key_id, material = Path("k.pub").read_text("utf-8").split("+", 2)
    signed = base64.b64decode(signed)
    assert (dash, name, signed[:4].hex()) == ("\N{EM DASH}", owner, key_id)
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(material)[1:])
    key.verify(signed[4:], f"{text}\n".encode())


@posix_only
def test_a_private_key_is_its_owners_alone_and_never_in_the_ledger(sample, sealed, cli):
    assert os.stat("audit.key").st_mode & 0o777 == 0o600
    secret = Path("audit.key").read_bytes().strip()[-44:]
    assert not [file for file in Path().glob("opledger.db*") if secret in file.read_bytes()]
    os.chmod("audit.key", 0o644)
    result = cli("seal", "--key", "audit.key")
    assert result.exit_code == 2 and "chmod 600" in result.stderr
    assert secret.decode() not in cli("seal", "--key", Path("audit.key").read_text("utf-8")).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--new-key"),
        (["--key", "typo.key"], "does not exist"),
        (["--key", "audit.key.pub"], "is a public key"),
        (["--key", "first.seal"], "not an Ed25519 key"),
        (["--new-key", "audit.key"], "already exists"),
        (["--new-key", "no/such.key"], "cannot write"),
        (["--new-key", "k", "--origin", "two words"], "cannot be an origin"),
        (["--key", "audit.key", "--origin", "x"], "--origin goes with --new-key"),
        (["--key", "audit.key", "-o", "audit.key"], "will not write over"),
        (["--key", "audit.key", "-o", "opledger.db"], "will not write over"),
    ],
)
def test_a_mistake_with_keys_is_named_and_changes_no_file(sealed, cli, arguments, cause):
    before = files_here(), Path("audit.key").read_bytes()
    result = cli("seal", *arguments)
    assert result.exit_code == 2 and cause in result.stderr
    assert (files_here(), Path("audit.key").read_bytes()) == before


def test_no_half_of_a_key_is_left_when_the_other_is_taken():
    Path("k.pub").touch()
    with pytest.raises(InvalidInput, match="already exists"):
        audit.create_key("k")
    assert files_here() == ["k.pub"]


def test_a_ledger_that_only_grew_passes(sample, sealed, cli, lines):
    for number in range(20):
        sample.register(f"op{number}")
        found = audit.verify(sample, against="first.seal", key="audit.key.pub")
        assert (found.size, found.sealed) == (len(lines) + number + 1, len(lines))
    assert "only grew since, by 20" in cli("verify", *sealed).stdout


def test_the_key_may_be_either_file_or_the_public_text(sealed, cli):
    for key in ("audit.key", "audit.key.pub", Path("audit.key.pub").read_text("utf-8").strip()):
        assert cli("verify", "--against", "first.seal", "--key", key).exit_code == 0


def test_a_seal_of_nothing_holds_for_any_later_log(ledger):
    audit.create_key("k")
    audit.seal(ledger, "k", "empty.seal")
    ledger.register("resize")
    audit.export(ledger, "log.jsonl")
    for source in (ledger, "log.jsonl"):
        assert audit.verify(source, against="empty.seal", key="k.pub").sealed == 0


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda lines: [line.replace(b"A mistake", b"All right") for line in lines], "rewritten"),
        (lambda lines: lines[:-2], "cut short"),
    ],
)
def test_a_history_with_every_hash_recomputed_is_caught_only_by_the_seal(
    sealed, lines, cli, forge, cause
):
    audit.restore(write(forge(lines)), "forged.db")
    for source in (["--ledger", "forged.db"], ["forged.db"], ["log.jsonl"]):
        assert cli("verify", *source).exit_code == 0
        result = cli("verify", *source, *sealed)
        assert result.exit_code == 1 and cause in result.stderr
    before = Path("first.seal").read_bytes()
    for option in ("-o", "--against"):
        result = cli("seal", "--ledger", "forged.db", "--key", "audit.key", option, "first.seal")
        assert (result.exit_code, result.stdout) == (1, "")
    assert Path("first.seal").read_bytes() == before


def test_a_rewritten_history_is_caught_after_it_has_grown(sealed, lines):
    audit.restore(write(line.replace(b'"ann"', b'"eve"') for line in lines), "forged.db")
    with Ledger.open("forged.db") as forged, pytest.raises(VerificationFailed, match="rewritten"):
        forged.register("more")
        audit.verify(forged, against="first.seal", key="audit.key.pub")


def test_a_damaged_ledger_is_not_sealed(sealed, cli):
    tamper("opledger.db", "UPDATE events SET body = replace(body, 'ann', 'eve') WHERE seq = 2")
    assert cli("seal", "--key", "audit.key", "-o", "second.seal").exit_code == 1
    assert not Path("second.seal").exists()


def test_another_key_or_an_altered_seal_fails(sealed, cli, lines):
    audit.create_key("other.key", origin="example.com/ops")
    result = cli("verify", "--against", "first.seal", "--key", "other.key.pub")
    assert result.exit_code == 1 and "not signed by the key" in result.stderr
    seal = Path("first.seal")
    seal.write_bytes(seal.read_bytes().replace(b"\n%d\n" % len(lines), b"\n3\n"))
    result = cli("verify", *sealed)
    assert result.exit_code == 1 and "was altered" in result.stderr


def test_a_seal_and_a_key_are_needed_together(sealed, cli):
    assert cli("verify", *sealed[:2]).exit_code == cli("verify", *sealed[2:]).exit_code == 2


def test_a_witnesss_signature_and_an_extension_line_are_passed_over(sealed, cli):
    audit.create_key("witness.key")
    text = Path("first.seal").read_text("utf-8").split("\n\n")[0] + "\nan extension\n"
    ours = sign_note(text, read_private_key("audit.key")).splitlines()[-1]
    theirs = sign_note(text, read_private_key("witness.key"))
    Path("first.seal").write_text(f"{theirs}{ours}\n", "utf-8")
    assert cli("verify", *sealed).exit_code == 0


def test_a_seal_and_a_key_survive_an_editor(sealed, cli):
    for file in map(Path, ("first.seal", "audit.key.pub")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b" \r\n") + b"\r\n")
    assert cli("verify", *sealed).exit_code == 0


@pytest.mark.parametrize(
    "resave", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")]
)
@pytest.mark.parametrize(
    ("name", "what"),
    [("own.seal", "seal"), ("own.key.pub", "public key"), ("own.key", "private key")],
)
def test_no_output_takes_the_place_of_a_seal_or_a_key(cli, ledger, name, what, resave):
    ledger.register("resize")
    audit.create_key("own.key")
    audit.seal(ledger, "own.key", "own.seal")
    before = resave(Path(name).read_bytes())
    Path(name).write_bytes(before)
    for command in (["export"], ["prove", "1"]):
        result = cli(*command, "-o", name, "--ledger", ledger.name)
        assert (result.exit_code, Path(name).read_bytes()) == (2, before)
        assert f"it is a {what}" in result.stderr
