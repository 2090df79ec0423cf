"""One model in each format, built from nothing: x + bias if flag is set, else x."""

import struct
from pathlib import Path

from opledger.analysis.program import Attr, Tensor
from opledger.frameworks.paddle.formats.pir_builder import PirBuilder
from opledger.frameworks.paddle.formats.programdesc import SCOPES
from opledger.frameworks.paddle.formats.programdesc_builder import ProgramDescBuilder
from opledger.frameworks.paddle.weights import write_weights

X, FLAG = Tensor("x", "float32", (-1, 2)), Tensor("flag", "bool", (1,))
BIAS = Tensor("bias", "float32", (2,))


def built_program_desc():
    builder = ProgramDescBuilder()
    root = builder.root
    x, flag, bias = builder.input(X), builder.input(FLAG), builder.weight(BIAS)
    y = builder.variable(root, X._replace(name="y"))
    builder.node(root, "assign", {"X": [x]}, {"Out": [y]}, {})
    branch = builder.block(root)
    builder.node(branch, "elementwise_add", {"X": [x], "Y": [bias]}, {"Out": [y]}, {})
    outputs = {"Out": [y], "Scope": [builder.variable(root, Tensor("scope"), SCOPES)]}
    attrs = {"is_scalar_condition": Attr("bool", True)}
    inputs = {"Cond": [flag], "Input": [x, bias]}
    builder.node(root, "conditional_block", inputs, outputs, attrs).blocks = (branch,)
    builder.output(y)
    return builder.build()


def built_pir(version=1):
    builder = PirBuilder(version)
    bias, x, flag = builder.weight(BIAS), builder.input(X), builder.input(FLAG)
    yes, no = builder.block(), builder.block()
    builder.node(yes, "cf.yield", builder.node(yes, "add", [x, bias], [X], {}), [], {})
    builder.node(no, "cf.yield", builder.node(no, "assign", [x], [X], {}), [], {})
    (y,) = builder.node(builder.root, "if", [flag], [X], {}, [yes, no])
    builder.output("y", y)
    return builder.build()


def save_built(program, folder):
    path = Path(folder, "model.json" if program.dialect == "pir" else "model.pdmodel")
    path.parent.mkdir(parents=True)
    path.write_bytes(program.serialise())
    with path.with_suffix(".pdiparams").open("wb") as file:
        write_weights(file, {BIAS: struct.pack("<2f", 10, 20)})
    return path
