import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import InvalidInput, Signature, Value
from opledger.domain.literals import parse_attribute
from opledger.domain.values import round_float32


def through_json(value):
    return Value(**json.loads(value.model_dump_json(), parse_constant=pytest.fail))


def test_one_and_one_point_zero_and_true_stay_distinct():
    values = [through_json(Value.of(plain)) for plain in (1, 1.0, True)]
    assert [value.type for value in values] == ["int64", "float64", "bool"]
    assert [type(value.to_python()) for value in values] == [int, float, bool]
    assert len(set(values)) == 3


@pytest.mark.parametrize(
    ("plain", "type", "stored"),
    [
        (math.nan, "float32", "nan"),
        (-math.inf, "float64", "-inf"),
        ([math.inf, 1], "float64[]", ["inf", 1.0]),
        (2**63 - 1, "int64", 2**63 - 1),
        (-(2**63), "int64", -(2**63)),
        ([], "string[]", []),
        ("nan", "string", "nan"),
        (9.999999747378752e-06, "float32", 1e-05),
        (1, "scalar", {"type": "int64", "value": 1}),
        ([True, 0.5], "scalar[]", [Value.of(True).as_json(), Value.of(0.5).as_json()]),
        (complex(1, math.inf), "complex", [1.0, "inf"]),
        (b"\xff\x00", "bytes", "/wA="),
        ((2, -1), "int_array", [2, -1]),
        (None, "none", None),
        (None, "tensor", None),
    ],
)
def test_values_survive_json(plain, type, stored):
    value = Value.of(plain, type)
    assert json.loads(value.model_dump_json()) == {"type": type, "value": stored}
    assert through_json(value) == value


@given(st.floats(width=32, allow_nan=False))
def test_every_float32_comes_back_bit_for_bit(number):
    back = through_json(Value.of(number, "float32")).to_python()
    assert struct.pack("d", round_float32(back)) == struct.pack("d", number)


def test_signed_zeros_differ_and_nan_equals_itself():
    assert Value.of(0.0) != Value.of(-0.0)
    assert Value.of(math.nan) == Value.of(-math.nan)


def test_numpy_values_keep_their_width():
    assert Value.of(np.float32(0.1)) == Value.of(0.1, "float32")
    assert Value.of(np.array([1, 2], "int32")) == Value.of([1, 2], "int32[]")


@pytest.mark.parametrize(
    ("plain", "type", "cause"),
    [
        (2**31, "int32", "does not fit in int32"),
        (2**63, None, "does not fit in int64"),
        (10**5000, None, "does not fit in int64"),
        (1e39, "float32", "does not fit in float32"),
        (2**53 + 1, "float64", "does not fit"),
        (True, "int32", "not of type int32"),
        (1.5, "int64", "not of type int64"),
        (1, "bool", "not of type bool"),
        ([], None, "ambiguous"),
        ([1, "a"], None, "ambiguous"),
        ([[1]], None, "nested"),
        ({}, None, "cannot be an attribute value"),
        ("\ud800", None, "surrogates"),
    ],
    ids=lambda part: type(part).__name__,
)
def test_ill_typed_values_are_named(plain, type, cause):
    with pytest.raises(InvalidInput, match=cause):
        Value.of(plain, type)


@pytest.mark.parametrize(
    ("text", "type", "plain"),
    [
        ("a=1", "int64", 1),
        ("a=1.0", "float64", 1.0),
        ("a=1e-5", "float64", 1e-5),
        ("a=True", "bool", True),
        ('a="false"', "string", "false"),
        ("a=no", "string", "no"),
        ("a=", "string", ""),
        ("a=x=y:z", "string", "x=y:z"),
        ("a=none", "none", None),
        ("a=-inf", "float64", -math.inf),
        ("a=[1, 2.5]", "float64[]", [1.0, 2.5]),
        ('a=["x,y", z]', "string[]", ["x,y", "z"]),
        ("a:string=1", "string", "1"),
        ("a:float32=2", "float32", 2.0),
        ("a:int32[]=[]", "int32[]", []),
        ("a:int32[]=1,2", "int32[]", [1, 2]),
        ("a:string[]=[1, true]", "string[]", ["1", "true"]),
        ("a:complex=1+2j", "complex", 1 + 2j),
        ("a:unknown", "unknown", None),
    ],
)
def test_typed_text_means_what_was_typed(text, type, plain):
    assert parse_attribute(text) == ("a", Value.of(plain, type))


def test_a_bare_name_has_no_default():
    assert parse_attribute("a") == ("a", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:flaot32=1", "Did you mean float32"),
        ("a:int32=x", "not of type int32"),
        ("a:int32", "no value"),
        ("a=[1", "not closed"),
        ("a=[[1]]", "flat list"),
        ("a=1e999", "does not fit"),
        ('a="x', "cannot read"),
    ],
)
def test_mistyped_text_is_named(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_attribute(text)


@pytest.mark.parametrize(
    ("start", "run", "end"),
    [("[1,", " ", "[]"), ("[a", " ", "[]"), ('["a"', " ", "b]"), ('["', "a", "]"), ("", "1", "x")],
)
def test_a_bad_literal_is_refused_without_backtracking(start, run, end):
    """A search of quadratic cost would take hours over a million characters."""
    with pytest.raises(InvalidInput) as refusal:
        parse_attribute(f"a={start}{run * 1_000_000}{end}")
    assert len(str(refusal.value)) < 200


def test_a_constructor_raises_our_error_with_the_path_to_the_fault():
    default = {"type": "int32", "value": "x"}
    with pytest.raises(InvalidInput, match=r"bad Signature: attrs\.0\.default: 'x' is not of type"):
        Signature(op="a", attrs=[{"name": "k", "type": "int32", "default": default}])


@pytest.mark.parametrize("plain", [True, -3, 0.5, -0.0, "é", None, 1j, b"x"])
def test_a_simple_value_is_built_as_pydantic_builds_it(plain):
    quick = Value.of(plain)
    assert quick.__getstate__() == Value(type=quick.type, value=plain).__getstate__()
