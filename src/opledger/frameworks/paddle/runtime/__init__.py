"""Reads an installed Paddle, in this interpreter's environment or in another."""

from opledger.frameworks.paddle.runtime.installation import import_paddle, read_paddle

__all__ = ["import_paddle", "read_paddle"]
