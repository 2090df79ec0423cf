import json
import os
import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger.domain.errors import InvalidInput, OpledgerWarning, StorageError
from opledger.domain.strategies import MAX_CONTENT_BYTES
from opledger.frameworks.mindspore import Groups, Layout, Operator, Strategy, diff, load, save
from opledger.frameworks.mindspore.files import decode, encode
from opledger.frameworks.mindspore.schema import SCHEMA
from tests.frameworks.mindspore.support import mlp, one, runs

pytestmark = pytest.mark.filterwarnings("error::opledger.domain.errors.OpledgerWarning")
GOOD = encode(mlp(2, 4), "protobuf")[0]
GOOD_JSON = encode(mlp(2, 4, shapes=True), "json")[0]


def load_bytes(data, name="s.ckpt"):
    Path(name).write_bytes(data)
    return load(name)


def complaints(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return "\n".join(str(each.message) for each in caught)


def test_every_protobuf_file_of_the_corpus_is_encoded_afresh_byte_for_byte(shared):
    paths = [
        path
        for folder in ("public", "synthetic", "merged")
        for path in (shared / "mindspore" / folder).iterdir()
        if path.suffix in (".ckpt", ".pb")
    ]
    assert len(paths) >= 21
    for path in paths:
        rebuilt = replace(decode(path.read_bytes(), path.name))  # without its original bytes
        assert encode(rebuilt, "protobuf") == (path.read_bytes(), [])


def test_the_two_forms_in_the_corpus_mean_the_same(shared):
    paths = list((shared / "mindspore").glob("*/*.json"))
    assert paths
    for path in paths:
        assert not diff(load(path), load(path.with_suffix(".ckpt")))
        assert json.loads(encode(replace(load(path)), "json")[0]) == json.loads(path.read_bytes())


@given(runs())
def test_what_is_built_in_python_is_read_back_equal(strategy):
    assert decode(encode(strategy, "protobuf")[0], "s") == strategy


@given(runs())
def test_json_keeps_the_meaning_or_refuses(strategy):
    try:
        data, _ = encode(strategy, "json")
    except InvalidInput as error:
        assert "JSON cannot hold this multi-axis layout" in str(error)
    else:
        assert not diff(strategy, decode(data, "s"))


def test_the_wire_format():
    save(Strategy({"w": Layout([2], [0])}, [Operator("m", [[2]], stage=1)], saves=3), "s.ckpt")
    assert Path("s.ckpt").read_bytes().hex(" ") == (
        "08 03 12 0b 0a 01 6d 12 06 08 01 12 02 08 02 "
        "1a 17 0a 01 77 12 12 0a 02 08 02 12 02 08 00 1a 00 22 00 28 00 30 00 38 00"
    )


@pytest.mark.parametrize(
    "content",
    [
        one([2], [0], opt_weight_shard_step=None, opt_weight_shard_size=None),
        one([2, 2], [[0, 1]]),
        one([], []),
        one([2], [0, -1], [2**40, 5], [0, 2**40], field=3),
        Groups({"模型": [3, 1], "none": []}),
        Groups({"g": [0]}, restore_ranks=[]),
        Groups({}, restore_ranks=[0, 4]),
        Groups({"g" * 117: [0]}),  # begins with a newline and "{"
    ],
)
def test_absent_empty_and_unusual_fields_survive(content):
    save(content, "s.pb")
    assert load("s.pb") == content == pickle.loads(pickle.dumps(load("s.pb")))


def test_numpy_integers_are_accepted():
    assert Layout(np.array([2, 4]), [np.int64(0)]) == Layout((2, 4), (0,))


def test_unknown_fields_are_kept_until_a_change_and_then_named():
    strategy = load_bytes(GOOD + b"\x78\x07")
    save(strategy, "copy.ckpt")
    assert Path("copy.ckpt").read_bytes() == GOOD + b"\x78\x07"
    assert "lost" in (said := complaints(lambda: save(strategy, "s.json")))
    assert "unknown protobuf fields in the file" in said


def test_json_sections_that_protobuf_lacks_are_named():
    document = {**json.loads(GOOD_JSON), "parallel_out_strategy_item": {"m": {}}}
    strategy = load_bytes(json.dumps(document).encode(), "s.json")
    said = complaints(lambda: save(strategy, "s.ckpt"))
    assert "parallel_out_strategy_item" in said
    assert "tensor_shape is lost for 6 parameters" in said


@pytest.mark.parametrize(
    ("strategy", "said"),
    [
        (one([2], [0]), "tensor_shape is missing for 1 parameter (w)"),
        (one([2], [0], (), (), 0, None, None), "optimizer sharding fields are missing"),
        (one([2, 2], [[1, 0]]), "multi-axis spelling is lost"),
        (
            Strategy({"0-w": Layout([], [])}, [Operator("m", [], 0), Operator("m", [], 1)]),
            "all stages but one are lost for 1 operator (m)",
        ),
    ],
)
def test_json_says_what_is_lost_or_missing(strategy, said):
    assert said in complaints(lambda: save(strategy, "s.json"))


@pytest.mark.parametrize("content", [one([2, 2], [[0, 1]]), Groups({"g": [0]})])
def test_what_json_cannot_hold_is_not_written(content):
    with pytest.raises(InvalidInput, match="JSON"):
        save(content, "s.json")
    assert os.listdir() == []


def test_a_failed_save_leaves_the_old_file(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("s.ckpt").write_bytes(GOOD)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space"):
        save(mlp(8, 1), "s.ckpt")
    assert (os.listdir(), Path("s.ckpt").read_bytes()) == (["s.ckpt"], GOOD)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_editors_save_it(encoding):
    text = "\r\n" + json.dumps(json.loads(GOOD_JSON), indent="\t").replace("\n", "\r\n")
    assert load_bytes(text.encode(encoding), "s.json") == mlp(2, 4, shapes=True)


@pytest.mark.parametrize(("data", "name"), [(GOOD, "s.json"), (GOOD_JSON, "s.ckpt")])
def test_a_misleading_suffix_only_warns(data, name):
    with pytest.warns(OpledgerWarning, match="MindSpore goes by the suffix"):
        assert not diff(load_bytes(data, name), mlp(2, 4))


BAD_FILES = {
    "the file is empty": b"",
    "no operators and no parameters": GOOD[:2],
    "cut off, damaged": GOOD[:-3],
    "cut off or not valid JSON": GOOD_JSON[:-3],
    "not a strategy or group file": b"step,loss\n1,0.5\n",
    "this JSON is not a strategy": b'{"hidden_size": 4}',
    "nested too deeply": b"[" * 200_000,
    "this is a weights file": b"\n\x14\n\x01w\x12\x0f\x08\x01\x12\x04Int8\x1a\x03abc",
    "a weights file, not": b'\x02\0\0\0\0\0\0\0{"w":',
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "key stage appears twice": GOOD_JSON.replace(b'"stage": 0', b'"stage": 0, "stage": 1'),
    "layer0.up appears twice": GOOD + encode(Strategy(mlp(4, 2).layouts), "protobuf")[0],
    "layer0.up: dev_matrix: 2.0 is not": GOOD_JSON.replace(b"[2, 4]", b"[2.0, 4]"),
    "layer0.up: field: False is not": GOOD_JSON.replace(b'"field": 0', b'"field": false'),
    "layer0.up lacks the key tensor_map": GOOD_JSON.replace(b"tensor_map", b"map"),
    "nan is not an integer": GOOD_JSON.replace(b'"stage": 0', b'"stage": NaN'),
    "must be an object": b'{"current_stage": 1, "parallel_layout_item": []}',
    "bytes of UTF-8": GOOD_JSON.replace(b"layer0.up", rb"\ud800"),
    "UTF-8|damaged": GOOD.replace(b"layer0.up", b"layer0.\xff\xff"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(InvalidInput, match=rf"^s\.ckpt: .*({cause})"):
        load_bytes(BAD_FILES[cause])


def test_a_list_given_twice_is_refused():
    message = SCHEMA.parse("StrategyFile", GOOD, "")
    message.parameters[0].layout.dev_matrix.add()
    with pytest.raises(InvalidInput, match=r"layer0\.up: dev_matrix is given 2 times"):
        load_bytes(message.SerializeToString())


def test_missing_and_oversized_files():
    with pytest.raises(InvalidInput, match=r"cannot read nowhere\.ckpt"):
        load("nowhere.ckpt")
    with pytest.raises(InvalidInput, match="over the limit of 32 MiB"):
        decode(bytes(MAX_CONTENT_BYTES + 1), "big")


def test_a_cut_file_is_refused_or_holds_less():
    whole = mlp(2, 4)
    accepted = 0
    for length in range(len(GOOD)):
        try:
            part = decode(GOOD[:length], "s")
        except InvalidInput:
            continue
        accepted += 1
        assert {each.change for each in diff(whole, part).differences} == {"removed"}
    assert accepted == len(whole.layouts) + len(whole.operators) - 1


@given(st.sampled_from([GOOD, GOOD_JSON]), st.randoms(use_true_random=False))
def test_damage_never_gives_another_kind_of_error(data, random):
    for _ in range(20):
        damaged = bytearray(data)
        damaged[random.randrange(len(data))] = random.choice(b'\x00\x01\x12\x7f\xff-9["n')
        try:
            strategy = decode(bytes(damaged), "s")
        except InvalidInput:
            continue
        assert not diff(strategy, strategy)
