"""What the importer reads is what each release does, and what the catalogue holds."""

import json
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from conformance.runtime import pir_files
from opledger import OpledgerWarning
from opledger.ledger.catalog import EVENTS
from opledger.runtimes.paddle.installation import run_probe
from opledger.runtimes.paddle.snapshot import snapshot_of
from tools import envs
from tools.catalog.notes import in_our_words
from tools.catalog.paddle import ENGINE
from tools.catalog.pir_mappings import with_mappings_of

WITH_PIR = envs.PADDLE_RELEASES[2:]


@cache
def report(release):
    return run_probe(os.fspath(envs.python_of(f"paddle-{release}")))


@pytest.mark.parametrize("release", envs.PADDLE_RELEASES)
def test_the_catalogue_holds_what_the_wheel_has(release, catalog):
    held = catalog.at(f"paddle@{release}").snapshot()
    read = with_mappings_of(held, in_our_words(snapshot_of(report(release))))
    assert held == replace(read, facts={**read.facts, "measured_on": ENGINE}, passes=held.passes)


def test_no_upstream_note_or_remark_is_in_the_catalogue():
    def words(text):
        return " ".join(re.findall(r"[a-z0-9_]+", text.lower()))

    steps = [
        step
        for release in envs.PADDLE_RELEASES
        for history in report(release)["histories"].values()
        for step in history
    ]
    upstream = {words(step["note"]) for step in steps}
    upstream |= {words(change["remark"]) for step in steps for change in step["changes"]}
    assert len(upstream) > 150
    events = [json.loads(line) for line in EVENTS.read_bytes().splitlines()]
    written = {words(event.get(field, "")) for event in events for field in ("note", "remark")}
    assert not upstream & written - {""}
    everything = words(EVENTS.read_text("utf-8"))
    # A remark of a word or two, such as "bool", is bound to occur as a name.
    assert not [text for text in upstream if text.count(" ") >= 3 and text in everything]


@pytest.mark.parametrize("release", ["3.0.0", "3.3.1"])
def test_headers_alone_give_the_same_attributes_and_operands(release):
    full = report(release)
    with pytest.warns(OpledgerWarning, match="from its headers"):
        declared = snapshot_of({**full, "pir": {**full["pir"], "infos": {}}}).signatures["pir"]
    described = snapshot_of(full).signatures["pir"]

    def outline(signature):
        attrs = {attr.name: attr.type for attr in signature.attrs}
        return attrs, len(signature.inputs), len(signature.outputs)

    assert declared.keys() == described.keys()
    stated = [op for op in declared if not declared[op].traits.get("any_arity")]
    assert len(stated) > 850
    assert {op: outline(declared[op]) for op in stated} == {
        op: outline(described[op]) for op in stated
    }


def loaded(run_in, release, version, files):
    for name, content in files.items():
        Path(f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    run_in(f"paddle-{release}", Path(__file__).with_name("load_pir.py"), ".", version)
    return json.loads(Path("loaded").read_bytes())


@pytest.mark.parametrize("release", ["3.0.0", "3.3.1"])
def test_pir_attributes_are_required_and_have_the_recorded_type(release, catalog, run_in):
    state = catalog.at(f"paddle@{release}")
    version, files = state.facts["pir_version"], {}
    for op in state.operators("pir"):
        signature = state.signature(op, "pir")
        # The pass that has the operators verified replaces fetch.
        if signature.attrs and op != "fetch" and not signature.traits.get("any_arity"):
            types = {attr.name: attr.type for attr in signature.attrs}
            files[op] = pir_files.with_one(signature, types, version)
            for name in types:
                others = {other: type for other, type in types.items() if other != name}
                files[f"{op} without {name}"] = pir_files.with_one(signature, others, version)
    errors = loaded(run_in, release, version, files)
    whole = [op for op in files if " " not in op]
    # The others want sparse tensors or tensor arrays as operands.
    assert not [op for op in whole if re.search("attribute|does not exist", errors[op])]
    accepted = {op for op in whole if not errors[op]}
    assert len(accepted) > 0.85 * len(whole)
    lacking = [name for name in files if " " in name and name.split()[0] in accepted]
    assert not [name for name in lacking if not errors[name]]
    print(f"\n{release}: {len(accepted)} operators load, and demand all {len(lacking)} attributes")


@pytest.mark.parametrize("release", WITH_PIR[1:])
def test_a_patch_applies_to_older_files_up_to_its_own_version(release, catalog, run_in):
    state = catalog.at(f"paddle@{release}")
    newest, files, expected = state.facts["pir_version"], {}, {}
    for number, patches in state.facts["pir_patches"].items():
        for op in {patch["op"] for patch in patches} & set(state.operators("pir")):
            signature = state.signature(op, "pir")
            types = {attr.name: attr.type for attr in signature.attrs}
            for patch in patches:
                if patch["op"] == op and patch["action"] == "add_attr":
                    types.pop(patch["name"], None)
                elif patch["op"] == op:
                    types[patch["name"]] = patch["type"].replace("64", "32")
            if types == {attr.name: attr.type for attr in signature.attrs}:
                continue  # the patch adds what the operator does not have
            lengths = {p["name"]: p.get("length") for p in patches if p["op"] == op}
            for version in range(1, newest + 1):
                files[f"{op} {version}"] = pir_files.with_one(signature, types, version, lengths)
                expected[f"{op} {version}"] = version <= int(number) and version != newest
    errors = loaded(run_in, release, newest, files)
    assert expected
    assert {name: not error for name, error in errors.items()} == expected
