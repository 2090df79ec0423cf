"""PIR files that hold one operator, made from its signature alone."""

from itertools import count

_TENSOR = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [1], "NCHW", [], 0]}
_VECTOR = {"#": "0.t_vec", "D": [_TENSOR]}
_VALUES = {
    "bool": ("0.a_bool", False), "int32": ("0.a_i32", 1), "int64": ("0.a_i64", 1),
    "float32": ("0.a_f32", 1.0), "float64": ("0.a_f64", 1.0), "scalar": ("0.a_f64", 1.0),
    "string": ("0.a_str", "x"), "int_array": ("1.a_intarray", [1]),
    "dtype": ("1.a_dtype", "float32"), "place": ("1.a_place", [1, 0, ""]),
}  # fmt: skip


def with_one(signature, types, version, lengths=None):
    numbers, ops = count(1), []

    def emit(name, operands, attrs, result_types):
        results = [{"%": next(numbers), "TT": type} for type in result_types]
        saved = [{"N": n, "AT": _attribute(t, (lengths or {}).get(n))} for n, t in attrs.items()]
        ops.append({"#": name, "A": saved, "I": operands, "O": results, "OA": []})
        return [{"%": result["%"]} for result in results]

    data = {"name": "string", "shape": "int_array", "dtype": "dtype", "place": "place"}
    tensor = emit("1.data", [], data, [_TENSOR])
    vector = emit("0.combine", tensor, {}, [_VECTOR])
    operands = [(vector if port.variadic else tensor)[0] for port in signature.inputs]
    results = [_VECTOR if port.variadic else _TENSOR for port in signature.outputs]
    emit(f"1.{signature.op}", operands, types, results)
    block = {"#": "block_0", "args": [], "ops": ops}
    return {
        "base_code": {"magic": "pir", "trainable": False, "version": version},
        "program": {"regions": [{"#": "region_0", "blocks": [block]}]},
    }


def _attribute(type, length=None):
    if type.endswith("[]"):
        return {"#": "0.a_array", "D": [_attribute(type[:-2])] * (length or 1)}
    tag, value = _VALUES[type]
    return {"#": tag, "D": value}
