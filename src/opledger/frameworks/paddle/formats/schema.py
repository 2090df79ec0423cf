"""The parts of a ProgramDesc file that opledger reads. Other fields are kept as they are."""

from opledger.frameworks.protobuf import Schema

SCHEMA = Schema(
    "paddle_program",
    "A PaddlePaddle ProgramDesc (.pdmodel, __model__), as far as opledger reads it.\n"
    "The root message is Program.",
    {
        "Program": {
            1: "repeated Block blocks",
            4: "optional Release release",
            5: "optional Stamps stamps",
        },
        "Release": {1: "optional int64 number"},
        "Stamps": {1: "repeated Stamp items"},
        "Stamp": {1: "required string op", 2: "required OpVersion version"},
        "OpVersion": {1: "required int32 number"},
        "Block": {
            1: "required int32 index",
            2: "required int32 parent",
            3: "repeated Variable variables",
            4: "repeated Op ops",
        },
        "Variable": {
            1: "required string name",
            2: "required VariableType type",
            3: "optional bool persistable",
        },
        "VariableType": {
            1: "required int32 kind",
            3: "optional Dense dense",
            4: "optional Dense array",
        },
        "Dense": {1: "required Tensor tensor", 2: "optional int32 lod_level"},
        "Tensor": {1: "required int32 dtype", 2: "repeated int64 shape"},
        "Op": {
            1: "repeated Port inputs",
            2: "repeated Port outputs",
            3: "required string type",
            4: "repeated Attribute attributes",
        },
        "Port": {1: "required string name", 2: "repeated string variables"},
        "Attribute": {
            1: "required string name",
            2: "required int32 type",
            3: "optional int32 int32_value",
            4: "optional float float32_value",
            5: "optional bytes string_value",
            6: "repeated int32 int32_list",
            7: "repeated float float32_list",
            8: "repeated bytes string_list",
            10: "optional bool bool_value",
            11: "repeated bool bool_list",
            12: "optional int32 block_value",
            13: "optional int64 int64_value",
            14: "repeated int32 block_list",
            15: "repeated int64 int64_list",
            16: "repeated double float64_list",
            17: "optional string var_value",
            18: "repeated string var_list",
            19: "optional double float64_value",
            20: "optional Scalar scalar_value",
            21: "repeated Scalar scalar_list",
        },
        "Scalar": {
            1: "required int32 kind",
            2: "optional bool flag",
            3: "optional int64 integer",
            4: "optional double real",
            5: "optional Complex complex",
        },
        "Complex": {1: "required double real", 2: "required double imaginary"},
    },
)

OUTLINE = SCHEMA.unparsed("Block.variables", "Block.ops", "Variable.type", "Op.attributes")
"""For reading a large program piece by piece."""
