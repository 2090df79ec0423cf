"""The `import` group."""

from typing import ClassVar

import typer

from opledger.cli.app import LazyGroup


class _Imports(LazyGroup):
    panels: ClassVar = {
        "Commands": {
            "paddle": "import_paddle",
            "onnx": "import_onnx",
            "source": "import_source",
            "rules": "import_source",
        }
    }


app = typer.Typer(
    cls=_Imports,
    no_args_is_help=True,
    help="Record a release from an installed framework or a source tree, or rules from a file."
    "\n\nExample: opledger import paddle --python venv/bin/python",
)
