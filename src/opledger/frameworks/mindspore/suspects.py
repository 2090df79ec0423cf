"""What breaks no rule, but is likely to spoil a reshard."""

from collections.abc import Iterator

from opledger.frameworks.mindspore.fields import counted, some
from opledger.frameworks.mindspore.layout import misfit
from opledger.frameworks.mindspore.model import (
    Content,
    Groups,
    Strategy,
    missing_stages,
    placements,
)


def suspects(content: Content) -> Iterator[str]:
    if isinstance(content, Groups):
        for name, ranks in content.groups.items():
            if len(set(ranks)) < len(ranks):
                yield f"group {name} lists a rank twice"
        return
    if not content.layouts:
        yield "it has no parameters: it may be cut off, and no weights can be resharded with it"
    if hyphenated := [name for name in placements(content) if "-" in name]:
        yield (
            f"a hyphen in a parameter's name ({some(hyphenated)}) breaks MindSpore's merge and "
            "transform, which take it for the end of a stage number"
        )
    if uncut := [op.name for op in content.operators if any(0 in cuts for cuts in op.inputs)]:
        yield f"an input is cut into 0 parts in {some(uncut)}"
    for layout, name in {layout: name for name, layout in content.layouts.items()}.items():
        if reason := misfit(layout):
            yield f"parameter {name}: {reason}"
    if not content.merged:
        if len(content.stages) > 1:
            yield f"it has operators of stages {some(content.stages)}, but no stage for parameters"
    elif missing := missing_stages(content):
        yield stages_are_missing(missing)
    elif len(content.stages) == 1:
        yield "it was merged from stage 0 alone: if the run had more stages, they are missing"


def stages_are_missing(stages: list[int]) -> str:
    if len(stages) == 1:
        return f"pipeline stage {stages[0]} is missing"
    return f"pipeline stages {some(stages)} are missing"


def losses_since(old: Content, new: Content) -> Iterator[str]:
    """What `new` no longer has. Nothing else shows a file that was cut between two records."""
    if isinstance(old, Strategy) and isinstance(new, Strategy):
        if gone := sorted(placements(old).keys() - placements(new).keys()):
            yield f"{counted(len(gone), 'parameter')} vanished ({some(gone)})"
            if stages := sorted(set(old.stages) - set(new.stages)):
                yield stages_are_missing(stages)
    elif isinstance(old, Groups) and isinstance(new, Groups):
        if gone := sorted(old.groups.keys() - new.groups.keys()):
            yield f"{counted(len(gone), 'group')} vanished ({some(gone)})"
        if old.restore_ranks is not None and new.restore_ranks is None:
            yield "the restore list vanished"
    else:
        yield "all parameters vanished" if isinstance(old, Strategy) else "all groups vanished"
