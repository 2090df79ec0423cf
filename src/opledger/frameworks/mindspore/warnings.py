"""Warnings about files that are valid, but likely to give a wrong reshard."""

from collections.abc import Iterator

from opledger.frameworks.mindspore.fields import counted, first_few
from opledger.frameworks.mindspore.layout import shape_mismatch
from opledger.frameworks.mindspore.model import (
    Content,
    Groups,
    Strategy,
    missing_stages,
    placements,
)


def warnings_for(content: Content) -> Iterator[str]:
    if isinstance(content, Groups):
        for name, ranks in content.groups.items():
            if len(set(ranks)) < len(ranks):
                yield f"group {name} lists a rank twice"
        return
    if not content.layouts:
        yield "it has no parameters: it may be cut off, and no weights can be resharded with it"
    if hyphenated := [name for name in placements(content) if "-" in name]:
        yield (
            f"a hyphen in a parameter's name ({first_few(hyphenated)}) breaks MindSpore's merge "
            "and transform, which take it for the end of a stage number"
        )
    if uncut := [op.name for op in content.operators if any(0 in cuts for cuts in op.inputs)]:
        yield f"an input is cut into 0 parts in {first_few(uncut)}"
    for layout, name in {layout: name for name, layout in content.layouts.items()}.items():
        if reason := shape_mismatch(layout):
            yield f"parameter {name}: {reason}"
    if not content.merged:
        if len(content.stages) > 1:
            stages = first_few(content.stages)
            yield f"it has operators of stages {stages}, but no stage for parameters"
    elif missing := missing_stages(content):
        yield describe_missing_stages(missing)
    elif len(content.stages) == 1:
        yield "it was merged from stage 0 alone: if the run had more stages, they are missing"


def describe_missing_stages(stages: list[int]) -> str:
    if len(stages) == 1:
        return f"pipeline stage {stages[0]} is missing"
    return f"pipeline stages {first_few(stages)} are missing"


def losses_since(old: Content, new: Content) -> Iterator[str]:
    """Describe what `new` no longer has. It is the only sign of a file cut between two items."""
    if isinstance(old, Strategy) and isinstance(new, Strategy):
        if gone := sorted(placements(old).keys() - placements(new).keys()):
            yield f"{counted(len(gone), 'parameter')} vanished ({first_few(gone)})"
            if stages := sorted(set(old.stages) - set(new.stages)):
                yield describe_missing_stages(stages)
    elif isinstance(old, Groups) and isinstance(new, Groups):
        if gone := sorted(old.groups.keys() - new.groups.keys()):
            yield f"{counted(len(gone), 'group')} vanished ({first_few(gone)})"
        if old.restore_ranks is not None and new.restore_ranks is None:
            yield "the restore list vanished"
    else:
        yield "all parameters vanished" if isinstance(old, Strategy) else "all groups vanished"
