import io

import pytest

from opledger import InvalidInput
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.weights import check_weights, write_weights
from tests.frameworks.paddle.built import BIAS, FLAG, X, built_pir, built_program_desc, save_built


@pytest.mark.parametrize("build", [built_pir, built_program_desc])
def test_a_built_program_reads_back_with_its_inputs_outputs_blocks_and_weights(build):
    path = save_built(build(), "m")
    program = read_program(path)
    assert program.inputs() == [X, FLAG]
    assert list(program.outputs()) == ["y"]
    assert "add" in list(program.root.walk())[1].nodes[0].op
    assert check_weights(path, program) == []
    assert program.copy().serialise() == path.read_bytes()


def test_weights_of_the_wrong_size_are_not_written():
    with pytest.raises(InvalidInput, match=r"4 bytes are not the float32\[2\] bias"):
        write_weights(io.BytesIO(), {BIAS: bytes(4)})
