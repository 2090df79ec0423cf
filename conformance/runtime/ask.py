"""Asks every question that Paddle's version API can answer, of the real one or of ours.

python ask.py OUT.json    asks the Paddle of this interpreter
"""

import json
import sys

KINDS = (0, 1, 2, 3, 4, 5, 100, 101, 102, 103, 104)


def described(info):
    answer = {"class": type(info).__name__, "remark": info.remark()}
    if hasattr(info, "name"):
        answer["name"] = info.name()
    if hasattr(info, "default_value"):
        try:
            answer["default"] = repr(info.default_value())
        except TypeError:
            answer["default"] = "TypeError"
    return answer


def answers(checker_class, update_type, get_op_version_map):
    histories = {
        op: [
            {
                "note": step.note(),
                "changes": [
                    {"type": [int(u.type()), str(u.type()), repr(u.type())], **described(u.info())}
                    for u in step.version_desc().infos()
                ],
            }
            for step in version.checkpoints()
        ]
        for op, version in get_op_version_map().items()
    }
    changes = [c for steps in histories.values() for step in steps for c in step["changes"]]
    keys = sorted({"", "no_such_key", *(change.get("name", "") for change in changes)})
    ops = [*histories, "relu", "no_such_operator"]
    checker, filtered = checker_class(), {}
    for op in ops:
        for kind in KINDS:
            for key in keys:
                if found := checker.filter_updates(op, update_type(kind), key):
                    filtered[f"{op} {kind} {key}"] = [described(info) for info in found]
    return {
        "versions": {op: version.version_id() for op, version in get_op_version_map().items()},
        "histories": histories,
        "filtered": filtered,
        "questions": len(ops) * len(KINDS) * len(keys),
        "quirks": {
            "singleton": checker is checker_class(),
            "members": {name: int(member) for name, member in update_type.__members__.items()},
            "equals its number": update_type.kNewAttr == 2,
            "a number as the kind": [len(checker.filter_updates("roi_align", n)) for n in (0, 2)],
            "None as the key": len(checker.filter_updates("roi_align", key=None)),
            "maps": [sorted(checker.raw_version_map), sorted(checker.checkpoints_map)],
        },
    }


if __name__ == "__main__":
    from paddle.base import core
    from paddle.utils import OpLastCheckpointChecker

    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(
            answers(OpLastCheckpointChecker, core.OpUpdateType, core.get_op_version_map), file
        )
