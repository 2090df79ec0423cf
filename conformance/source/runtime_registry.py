"""Run by Paddle's own Python: prints its version map, and its verdict on the passes named."""

import json
import sys

from paddle.base import core

KINDS = {
    1: "ModifyAttr", 2: "NewAttr", 3: "NewInput", 4: "NewOutput", 5: "BugfixWithBehaviorChanged",
    100: "DeleteAttr", 101: "ModifyInput", 102: "ModifyOutput", 103: "DeleteInput",
    104: "DeleteOutput",
}  # fmt: skip


def change(update):
    info = update.info()
    return [KINDS[int(update.type())], info.name() if hasattr(info, "name") else None]


def is_built(name):
    try:
        return core.get_pass(name) is not None
    except (RuntimeError, ValueError):
        return False


histories = {
    op: [
        {"note": step.note(), "changes": list(map(change, step.version_desc().infos()))}
        for step in version.checkpoints()
    ]
    for op, version in core.get_op_version_map().items()
}
passes = {name: core.PassVersionChecker.IsCompatible(name) for name in sys.argv[1:]}
built = list(filter(is_built, passes))
json.dump({"histories": histories, "passes": passes, "built": built}, sys.stdout)
