"""Strategies, their differences and plans, as text and as JSON."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from opledger.cli.options import Format
from opledger.cli.output import count, echo, print_json, styled
from opledger.frameworks.mindspore import (
    Groups,
    Plan,
    Revision,
    StrategyDiff,
    Transfer,
    descriptions,
)
from opledger.frameworks.mindspore.fields import first_few
from opledger.frameworks.mindspore.history import RevisionMatch, RevisionStep
from opledger.frameworks.mindspore.model import Content, placements
from opledger.frameworks.mindspore.sharding import Box


def revision_json(revision: Revision) -> dict[str, Any]:
    fields = asdict(revision)
    return {"name": fields.pop("name"), "revision": fields.pop("number"), **fields}


def print_log(steps: Iterable[RevisionStep], format: Format) -> None:
    if format is Format.json:
        print_json(
            [
                {**revision_json(revision), "summary": summary, "diff": _diff_json(found)}
                for revision, summary, found in steps
            ]
        )
        return
    revision = None
    for revision, summary, found in steps:
        _print_heading(revision)
        if found is None:
            echo(f"  {summary}")
        else:
            echo(f"  {found.summary}; {_tally(found) or 'the same meaning in other bytes'}")
    if revision is None:
        echo("no strategies are recorded")


def print_matches(file: str, matches: list[RevisionMatch], format: Format) -> None:
    if format is Format.json:
        print_json(_matches_json(matches))
        return
    for exact, verb in ((True, "is"), (False, "differs in bytes from, but means the same as,")):
        if refs := [match.revision.ref for match in matches if match.exact == exact]:
            echo(f"{file} {verb} {', '.join(refs)}")
    if not matches:
        echo(f"{file} is not a recorded revision")


def print_file(
    file: str, content: Content, matches: list[RevisionMatch], format: Format, every: bool
) -> None:
    if format is Format.json:
        print_json({"file": file, "matches": _matches_json(matches), **_content_json(content)})
    else:
        print_matches(file, matches, format)
        _print_content(content, every)


def print_revision(revision: Revision, content: Content, format: Format, every: bool) -> None:
    if format is Format.json:
        print_json({**revision_json(revision), **_content_json(content)})
    else:
        _print_heading(revision)
        _print_content(content, every)


def print_diff(found: StrategyDiff, format: Format, every: bool) -> None:
    if format is Format.json:
        print_json(_diff_json(found))
    elif not found:
        echo(f"no difference: {found.summary}")
    else:
        echo(styled(found.summary, "bold"))
        items = [(f"{d.change} {d.kind}", d.description, d.name) for d in found.differences]
        _print_alike(items, every)


def print_plan(
    plan: Plan, ranks: Sequence[int], format: Format, *, brief: bool, every: bool
) -> None:
    if format is Format.json:
        # A rank a line, so that a plan for thousands of devices needs no memory.
        devices = {"source_devices": plan.source_devices, "target_devices": plan.target_devices}
        opening = json.dumps(devices)[:-1] + ', "ranks": ['
        for rank in ranks:
            fields: dict[str, Any] = {"rank": rank, "sources": plan.sources(rank)}
            if not brief:
                fields["transfers"] = [_transfer_json(each) for each in plan.transfers(rank)]
            sys.stdout.write(f"{opening}\n{json.dumps(fields)}")
            opening = ","
        sys.stdout.write("\n]}\n")
        return
    for rank in ranks:
        sources = plan.sources(rank)
        needs = (
            f"source rank{'' if len(sources) == 1 else 's'} {descriptions.describe_ranks(sources)}"
        )
        echo(styled(f"rank {rank}", "bold"), f" needs {needs}")
        for transfer in () if brief else plan.transfers(rank):
            echo("  ", _names(transfer.parameters, every))
            for source_rank, source, target in _describe_pieces(transfer):
                echo(f"    rank {source_rank} {source} -> {target}")


def _print_heading(revision: Revision) -> None:
    facts = f"  {revision.time[:19]}Z  {revision.actor}  event {revision.seq}"
    form = f"  {revision.format} {revision.sha256[:12]}"
    echo(styled(revision.ref, "cyan"), styled(facts + form, "dim"))
    for line in revision.note.splitlines():
        echo("  ", line)


def _print_content(content: Content, every: bool) -> None:
    echo(styled(descriptions.describe(content), "bold"))
    if isinstance(content, Groups):
        for name, ranks in content.groups.items():
            echo(f"group {name}: ranks {descriptions.describe_ranks(ranks)}")
        echo(f"restore list: {descriptions.describe_ranks(content.restore_ranks)}")
        return
    parameters = placements(content)
    facts = [count(len(parameters), "parameter"), count(len(content.operators), "operator")]
    if content.stage_devices:
        facts.append(count(content.stage_devices * len(content.stages), "device"))
    echo(", ".join([*facts, f"save counter {content.saves}"]))
    items = [
        ("parameter", stage, descriptions.describe_layout(layout), name)
        for name, layouts in sorted(parameters.items())
        for stage, layout in layouts.items()
    ] + [
        ("operator", operator.stage, descriptions.describe_inputs(operator.inputs), operator.name)
        for operator in sorted(content.operators, key=lambda operator: operator.name)
    ]
    prefix = "" if content.stages == (0,) else "stage {}, "
    items.sort(key=lambda item: (item[0] == "operator", item[1]))
    _print_alike([(kind, prefix.format(at) + text, name) for kind, at, text, name in items], every)


def _print_alike(items: Iterable[tuple[str, str, str]], every: bool) -> None:
    """Items are (noun, description, name); those that differ only in name share two lines."""
    alike: dict[tuple[str, str], list[str]] = {}
    for noun, description, name in items:
        alike.setdefault((noun, description), []).append(name)
    for (noun, description), names in alike.items():
        echo(f"{count(len(names), noun)}: {description}")
        echo("  ", _names(names, every))


def _names(names: Sequence[str], every: bool) -> str:
    return ", ".join(names) if every else first_few(names)


def _tally(found: StrategyDiff) -> str:
    kinds = [(difference.kind, difference.change) for difference in found.differences]
    return ", ".join(
        f"{count(kinds.count((kind, change)), kind)} {change}"
        for kind, change in dict.fromkeys(kinds)
    )


def _matches_json(matches: list[RevisionMatch]) -> list[dict[str, Any]]:
    return [{**revision_json(revision), "exact": exact} for revision, exact in matches]


def _diff_json(found: StrategyDiff | None) -> dict[str, Any] | None:
    return None if found is None else asdict(found)


def _content_json(content: Content) -> dict[str, Any]:
    fields: dict[str, Any] = {"summary": descriptions.describe(content)}
    if isinstance(content, Groups):
        return {**fields, "groups": dict(content.groups), "restore_ranks": content.restore_ranks}
    return {
        **fields,
        "saves": content.saves,
        "merged": content.merged,
        "stages": content.stages,
        "stage_devices": content.stage_devices,
        "operators": [asdict(operator) for operator in content.operators],
        "layouts": {name: asdict(layout) for name, layout in content.layouts.items()},
    }


def _transfer_json(transfer: Transfer) -> dict[str, Any]:
    def shares(box: Box) -> list[list[str]]:
        return [[str(start), str(stop)] for start, stop in box]

    pieces: list[dict[str, Any]] = [
        {"rank": piece.rank, "source": shares(piece.source), "target": shares(piece.target)}
        for piece in transfer.pieces
    ]
    if transfer.tensor_shape is not None:
        for piece, (_, source, target) in zip(pieces, transfer.slices(), strict=True):
            piece["source_indices"] = [[each.start, each.stop] for each in source]
            piece["target_indices"] = [[each.start, each.stop] for each in target]
    return {
        "parameters": transfer.parameters,
        "tensor_shape": transfer.tensor_shape,
        "region": shares(transfer.region),
        "pieces": pieces,
    }


def _describe_pieces(transfer: Transfer) -> list[tuple[int, str, str]]:
    """Indices where a file gave the shape; otherwise shares, as in [:1/2, :]."""

    def indices(box: Sequence[slice]) -> str:
        return f"[{', '.join(f'{each.start}:{each.stop}' for each in box)}]"

    def shares(box: Box) -> str:
        spans = (f"{start or ''}:{'' if stop == 1 else stop}" for start, stop in box)
        return f"[{', '.join(spans)}]"

    if transfer.tensor_shape is None:
        return [(each.rank, shares(each.source), shares(each.target)) for each in transfer.pieces]
    return [(rank, indices(source), indices(target)) for rank, source, target in transfer.slices()]
