"""The `import` group."""

from typing import ClassVar

from opledger.cli.app import LazyGroup
from opledger.cli.usage import CommandSet


class _Imports(LazyGroup):
    panels: ClassVar = {
        "Commands": {
            "paddle": "import_paddle",
            "onnx": "import_onnx",
            "source": "import_source",
            "rules": "import_source",
        }
    }


app = CommandSet(
    cls=_Imports,
    help="Record a release from an installed framework or a source tree, or rules from a file."
    "\n\nExample: opledger import paddle --python venv/bin/python",
)
