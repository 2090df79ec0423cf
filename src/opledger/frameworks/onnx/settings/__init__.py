"""The settings of an ONNX node, as a target's coverage names them.

Coverage is stored under these names and kinds, so a change here needs `make catalog`.
"""

from opledger.frameworks.onnx.settings.node import (
    FORM,
    NAME,
    SHARED,
    SHARED_CONSTANT,
    SOURCE,
    THREE_AXES,
    settings_of,
)

__all__ = ["FORM", "NAME", "SHARED", "SHARED_CONSTANT", "SOURCE", "THREE_AXES", "settings_of"]
