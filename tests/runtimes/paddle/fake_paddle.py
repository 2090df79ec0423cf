"""The few parts of Paddle that the probe calls, to be installed as a package named paddle."""

import os
import sys
from types import SimpleNamespace as Namespace


def _calls(**answers):
    return Namespace(**{name: (lambda answer=answer: answer) for name, answer in answers.items()})


def _no_value():
    raise TypeError("cannot convert")


def _port(name, dispensable=False, intermediate=False):
    return Namespace(
        name=name, dispensable=dispensable, intermediate=intermediate, duplicable=False, extra=False
    )


_deleted = _calls(name="old", remark="Gone.")
_deleted.default_value = _no_value
_changes = [
    _calls(type=2, info=_calls(name="scale", remark="Größe", default_value=0.10000000149011612)),
    _calls(type=100, info=_deleted),
    _calls(type=5, info=_calls(remark="Fixed.")),
]
_history = _calls(checkpoints=[_calls(note="A step.", version_desc=_calls(infos=_changes))])
_resize = Namespace(
    type="resize",
    inputs=[_port("X"), _port("Size", dispensable=True)],
    outputs=[_port("Out"), _port("XShape", intermediate=True)],
    attrs=[Namespace(name="scale", type=1), Namespace(name="op_role", type=0)],
)

base = Namespace(
    core=Namespace(
        get_op_version_map=lambda: {"resize": _history},
        get_op_attrs_default_value=lambda op: {"scale": 0.10000000149011612, "op_role": 0},
        get_op_extra_attrs=lambda op: {"limit": int(os.environ.get("FLAGS_LIMIT", 512))},
    ),
    framework=_calls(get_all_op_protos=[_resize]),
)
sys.modules["paddle.base"] = base
sys.modules["paddle.base.core"] = base.core
sys.modules["paddle.base.framework"] = base.framework
sys.modules["paddle.version"] = Namespace(
    full_version=os.environ.get("FAKE_VERSION", "9.1.0"), commit="abc"
)
print("Paddle chatters as it is imported")
