"""The wire format of strategy and group files."""

from opledger.frameworks.protobuf import Schema

SCHEMA = Schema(
    "mindspore_strategy",
    """
Reads and writes the same bytes as MindSpore's parallel strategy (StrategyFile) and
communication group (GroupFile) checkpoints. Fields that came after MindSpore 1.0 are optional.
""",
    {
        "StrategyFile": {
            1: "required uint32 saves",
            2: "repeated OperatorItem operators",
            3: "repeated ParameterItem parameters",
        },
        "OperatorItem": {1: "required string name", 2: "required OperatorSplits splits"},
        "OperatorSplits": {1: "required uint32 stage", 2: "repeated UInt32List inputs"},
        "ParameterItem": {1: "required string name", 2: "required Layout layout"},
        "Layout": {
            1: "repeated UInt32List dev_matrix",
            2: "repeated Int32List tensor_map",
            3: "repeated Int64List param_split_shape",
            4: "repeated Int64List indices_offset",
            5: "optional int32 field",
            6: "optional int32 opt_weight_shard_step",
            7: "optional int32 opt_weight_shard_size",
        },
        "GroupFile": {1: "repeated GroupItem groups", 2: "optional UInt32List restore_ranks"},
        "GroupItem": {1: "required string name", 2: "required UInt32List ranks"},
        "UInt32List": {1: "repeated uint32 values"},
        "Int32List": {1: "repeated int32 values"},
        "Int64List": {1: "repeated int64 values"},
    },
)
