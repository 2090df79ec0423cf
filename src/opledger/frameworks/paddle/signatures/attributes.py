"""A node's attributes against the signatures of its source and its target."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.analysis.node_view import NodeView, as_attr, same_value
from opledger.analysis.program import Attr
from opledger.analysis.route import Mismatch, Repair
from opledger.analysis.target import Target
from opledger.domain.signatures import Attribute, Signature
from opledger.domain.targets import LoadPatch
from opledger.domain.values import Value
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram
from opledger.frameworks.paddle.formats.pir import EMPTY_LIST, Pir
from opledger.frameworks.paddle.formats.programdesc import VALUE_LISTS
from opledger.frameworks.paddle.formats.programdesc_ops import BOOKKEEPING
from opledger.frameworks.paddle.origin import FROM_HINT, Origin
from opledger.frameworks.paddle.signatures.explanations import shown
from opledger.frameworks.paddle.signatures.literals import LAST_OLD_STAMP, literal_mismatches
from opledger.frameworks.paddle.signatures.precision import is_interpolation_scale, retype

# Paddle marks these as extra from 2.2 on; the signatures of older releases cannot.
_ENGINE_HINTS = frozenset((
    "use_mkldnn", "use_onednn", "use_cudnn", "use_quantizer", "mkldnn_data_type", "is_test",
    "workspace_size_MB", "exhaustive_search",
))  # fmt: skip
# What Paddle and its quantisation tools write on any operator, and no kernel reads.
_ANNOTATION = re.compile(
    r"\w+_threshold|\w*bit_length|quantization_type|skip_quant|struct_name|stop_gradient|"
    r"persistable|trainable|origin_id|chunk_id|" + "|".join(BOOKKEEPING)
)
# What a ProgramDesc's attribute checker converts by itself: to each type, from these.
_CONVERTED = {
    "bool": ("int32", "float32"), "int64": ("int32", "float32"), "float32": ("int32", "int64"),
    "float64": ("int32", "int64", "float32"), "int64[]": ("int32[]", "float32[]"),
    "float64[]": ("int32[]", "float32[]"),
}  # fmt: skip
# An older release cannot parse a ProgramDesc that holds one of these at all.
_FIRST_READER = {
    "float64[]": "2.1", "float64": "2.4", "var": "2.4", "var[]": "2.4",
    "scalar": "2.5", "scalar[]": "2.5",
}  # fmt: skip
_NUMBERS = ("bool", "int32", "int64", "float32", "float64", "scalar", "1.a_complex64",
            "1.a_complex128", "0.a_c64", "0.a_c128")  # fmt: skip
_PIR_CLASSES = {
    "bool": "Bool", "int32": "Int32", "int64": "Int64", "float32": "Float", "float64": "Double",
    "string": "Str",
}  # fmt: skip


class AttributeCheck:
    """For one operator. What does not depend on the node is worked out once."""

    def __init__(
        self, program: PaddleProgram, signature: Signature, origin: Origin, target: Target
    ) -> None:
        self.program, self.signature, self.origin, self.target = program, signature, origin, target
        self.op, self.is_pir = signature.op, signature.dialect == PIR
        self.is_literal = not self.is_pir and self.op in LAST_OLD_STAMP
        self.declared = {attr.name: attr for attr in signature.attrs}
        self.earlier: dict[str, Attribute] = {}
        self.is_described = False
        for release in reversed(origin.described_by):
            if known := release.signature(self.op, signature.dialect):
                self.is_described = not origin.is_bracketed
                self.earlier.update({attr.name: attr for attr in known.attrs})
        self.heeded = {name for name, attr in self.earlier.items() if not attr.extra}
        self.patches = (
            _patches([target], self.op, program.version) if isinstance(program, Pir) else {}
        )
        self.unreadable = set() if self.is_pir else unreadable_types(target)
        self.needed = [
            attr
            for attr in signature.attrs
            if not attr.extra and (attr.required or self._old_default(attr) is not None)
        ]

    def mismatches(self, view: NodeView) -> Iterator[Mismatch]:
        attrs = view.node.attrs
        if self.is_literal:
            stamp = (self.program.stamps or {}).get(self.op, 0)
            yield from literal_mismatches(
                view.node, stamp, self.signature, self.target, self.unreadable
            )
        if self.program.misspells_nan(view.node):
            message = "it holds a NaN, which Paddle writes as NaN and reads only as NAN"
            finding = Finding("fails", "attribute-format", message, says="key 'D' not found")
            yield Repair.of(finding, "spell NaN as Paddle reads it", _write_again)
        for name, attr in attrs.items():
            declared = self.declared.get(name)
            if self.is_literal and name in VALUE_LISTS:
                continue
            if declared and name not in self.heeded and (used := self._newly_used(attr, declared)):
                yield used
            if declared and attr.type == declared.type and name not in self.patches:
                continue
            found = self._mistyped(view, declared) if declared else self._undeclared(name, attr)
            if found:
                yield found
        for declared in self.needed:
            if declared.name not in attrs:
                yield self._absent(declared)

    def _newly_used(self, attr: Attr, declared: Attribute) -> Finding | None:
        """A release keeps an attribute that it ignores when it saves a ProgramDesc again."""
        name, default = declared.name, declared.default
        if not self.is_described or default is None or declared.extra or name in _ENGINE_HINTS:
            return None
        if default.value is None or attr.value is None or same_value(attr, default.to_python()):
            return None
        message = f"{name} is {shown(attr.value)}, which {self.origin.candidates[0]} may ignore "
        message += f"and {self.target} would use"
        return Finding("unknown", "woken-attribute", message, name=name, hint=FROM_HINT)

    def _mistyped(self, view: NodeView, declared: Attribute) -> Mismatch | None:
        name, attr = declared.name, view.node.attrs[declared.name]
        loaded = (name in self.patches and self.patches[name].type) or attr.type
        fits = self._fits(attr, loaded, declared)
        if fits and (not self.is_pir or self._fits(attr, attr.type, declared)):
            return None
        retyped = retype(view, name, declared.type)
        action, loss = (
            f"retype {name} from {attr.type} to {declared.type}",
            retyped and retyped.loss,
        )

        def apply(edit: PaddleEdit) -> None:
            if retyped is None:
                raise CannotRewrite(f"{declared.type} cannot hold {name}")
            edit.set_attr(name, retyped.attr)

        if not fits:
            message = f"{name} is {attr.type}, and {self.target} needs {declared.type}"
            if retyped is None and attr.value is not None:
                message += f", which cannot hold {shown(attr.value)}"
            message += f"; then {loss}" if loss else ""
            finding = Finding("fails", "attribute-type", message, name=name)
            finding = replace(finding, says=self._says(declared))
            return Repair.of(finding, action, apply, bool(loss)) if retyped else finding
        if (
            retyped
            and is_interpolation_scale(view, name)
            and retyped != ((loaded, attr.value), None)
        ):
            message = f"{self.target} widens {name} to {declared.type}, and "
            message += loss or "the output changes size"
            finding = Finding("differs", "attribute-type", message, name=name)
            return Repair.of(finding, action, apply, bool(loss))
        finding = _unwritable("attribute-type", name)
        if loss:
            finding = replace(finding, message=f"{finding.message}; then {loss}", fix="lossy")
        return Repair(finding, action, apply, optional=True)

    def _fits(self, attr: Attr, type: str, declared: Attribute) -> bool:
        if type in self.unreadable:
            return False
        if type == declared.type or (attr.type == EMPTY_LIST and declared.type.endswith("[]")):
            return True
        if declared.type.startswith("scalar"):
            same_shape = type.endswith("[]") == declared.type.endswith("[]")
            if same_shape and type.removesuffix("[]") in (*_NUMBERS, "mixed"):
                return True
        if self.is_pir:
            return False
        return declared.extra or type.startswith("var") or type in _CONVERTED.get(declared.type, ())

    def _says(self, declared: Attribute) -> str | None:
        if not self.is_pir:
            return None
        kind = _PIR_CLASSES.get(declared.type)
        wanted = f"pir::{kind}Attribute" if kind else "right"
        return f"Type of attribute: {declared.name} is not {wanted}"

    def _undeclared(self, name: str, attr: Attr) -> Mismatch | None:
        drop = f"drop {name}", lambda edit: edit.drop_attr(name)
        earlier = self.earlier.get(name)
        neutral = self._neutral.get(name)
        if earlier and not self.is_pir:
            neutral = earlier.default and earlier.default.to_python()
        known = earlier is not None or name in self._neutral
        if not known and self._may_have_mattered(name, attr):
            source = "its source" if self.origin.is_inferred else self.origin.candidates[0]
            message = f"{name} is {shown(attr.value)}, which {self.target} would ignore, and "
            message += f"there is no signature to say whether {source} used it"
            hint = FROM_HINT if self.origin.is_inferred else None
            return Finding("unknown", "ignored-attribute", message, name=name, hint=hint)
        harmless = not known or name in _ENGINE_HINTS or (earlier is not None and earlier.extra)
        comparable = neutral is not None and attr.value is not None
        if harmless or (comparable and same_value(attr, neutral)):
            if attr.type in self.unreadable:
                message = f"{name} is {attr.type}, which {self.target} cannot parse"
                return Repair.of(Finding("fails", "attribute-type", message, name=name), *drop)
            return None if harmless else Repair(_unwritable("ignored-attribute", name), *drop, True)
        value = "set by a tensor" if attr.value is None else shown(attr.value)
        message = f"{name} is {value}, and {self.target} would silently ignore it"
        return Finding("differs", "ignored-attribute", message, name=name)

    def _may_have_mattered(self, name: str, attr: Attr) -> bool:
        """For an attribute that no signature has: only a source without any may have used it."""
        undescribed = self.origin.is_bracketed or self.origin.is_inferred
        if not undescribed or name in _ENGINE_HINTS or _ANNOTATION.fullmatch(name):
            return False
        is_off = attr.value is False or attr.value in ("", ())
        return not is_off and name not in self.origin.hints

    def _absent(self, declared: Attribute) -> Mismatch:
        name, old = declared.name, self._old_default(declared)
        value = old.to_python() if old else self._neutral.get(name) if self.is_pir else None
        action = f"set {name} to {shown(value)}"

        def apply(edit: PaddleEdit) -> None:
            if value is None:
                raise CannotRewrite(f"no value of {name} is known to keep the result")
            edit.set_attr(name, value)

        message = f"{self.target} needs the attribute {name}, which is missing"
        finding = Finding("fails", "missing-attribute", message, name=name)
        if declared.default and old:
            message = f"{name} defaulted to {old}, and in {self.target} to {declared.default}"
            finding = Finding("differs", "changed-default", message, name=name)
        elif name in self.patches and self.patches[name].action == "add_attr":
            return Repair(replace(finding, severity="unknown"), action, apply, optional=True)
        return finding if value is None else Repair.of(finding, action, apply)

    def _old_default(self, declared: Attribute) -> Value | None:
        """The source's default, where the target's is another or none."""
        earlier = self.earlier.get(declared.name)
        old, new = earlier.default if earlier else None, declared.default
        if old is None or old.value is None or declared.name in _ENGINE_HINTS:
            return None
        if new is None:
            return old if declared.required else None
        same = new.value is None or same_value(as_attr(old), new.to_python())
        return None if same else old

    @cached_property
    def _neutral(self) -> dict[str, Any]:
        """For attributes without a default of their own, the value that means "as before"."""
        neutral: dict[str, Any] = {}
        releases = [self.target, *self.origin.described_by]
        if not self.is_pir:
            # A source without signatures may have had attributes that neither neighbour has.
            for release in self.origin.candidates:
                history = [] if PROGRAM in release.dialects else release.history(self.op)
                for change in (change for step in history for change in step.changes):
                    if change.kind == "NewAttr" and change.name and change.default:
                        neutral[change.name] = change.default.to_python()
            return neutral
        for release in releases:
            twin = release.signature(self.op.removesuffix("_"), PROGRAM)
            for attr in twin.attrs if twin else ():
                if attr.default and (attr.name in self.declared or attr.name in self.earlier):
                    neutral[attr.name] = attr.default.to_python()
        for name, patch in _patches(releases, self.op, 0).items():
            if patch.action == "add_attr" and (name in self.declared or name in self.earlier):
                neutral[name] = patch.value
        return neutral


def _write_again(edit: PaddleEdit) -> None:
    edit.node.edited = True


def unreadable_types(release: Target) -> set[str]:
    compare = release.timeline.compare
    return {
        type for type, first in _FIRST_READER.items() if (compare(release.name, first) or 0) < 0
    }


def _unwritable(kind: str, name: str) -> Finding:
    """For an edit that the target does not need, until the file bears the target's stamp."""
    return Finding("unknown", kind, "it cannot be written as the target would save it", name=name)


def _patches(releases: Sequence[Target], op: str, version: int) -> dict[str, LoadPatch]:
    """By attribute, what these releases do to a PIR file of that version as they load it.

    A file of the release's own version is not patched. An older one gets every patch from its
    own number on.
    """
    return {
        patch.name: patch
        for reader in (release.own_reader for release in releases)
        for number, patches in sorted(reader.patches.items())
        if version <= number <= (reader.format_version or 0) != version
        for patch in patches
        if patch.op == op and patch.name and patch.action in ("modify_attr", "add_attr")
    }
