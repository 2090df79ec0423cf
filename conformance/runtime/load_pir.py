"""Says which PIR files the Paddle of this interpreter loads: python load_pir.py FOLDER VERSION

It writes FOLDER/loaded, with the error for each file or "".
"""

import json
import sys
from pathlib import Path

import paddle
from paddle.base import core

folder, errors = Path(sys.argv[1]), {}
with paddle.pir_utils.IrGuard():
    for path in sorted(folder.glob("*.json")):
        try:
            program = paddle.static.Program()
            core.deserialize_pir_program(str(path), program, int(sys.argv[2]))
            # Operators are verified after each pass, not as they are read.
            passes = paddle.pir.PassManager()
            passes.add_pass("replace_fetch_with_shadow_output_pass", {})
            passes.run(program)
            errors[path.stem] = ""
        except Exception as error:
            errors[path.stem] = str(error)
(folder / "loaded").write_text(json.dumps(errors), encoding="utf-8")
