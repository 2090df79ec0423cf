"""The history that every store under test is given: the same text and values, from a fixed seed."""

import random
import string
from collections.abc import Iterator
from itertools import accumulate, count, islice
from typing import NamedTuple

OPERATORS = [f"operator_{number:04}" for number in range(1000)]
BATCH_EVENTS = 1000
STEP_EVENTS = 5
REMARK_LENGTH = 140
GROUP = 100


class Step(NamedTuple):
    """A checkpoint and its changes, each a kind, a name, a remark and a default or None."""

    op: str
    note: str
    changes: list[tuple[str, str, str, object]]


def steps() -> Iterator[Step]:
    """Yield steps without end, for each operator in turn."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10)))
        for _ in range(5000)
    ]
    # Word frequencies follow Zipf's law, as prose does: the search index depends on them.
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def remark() -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=40))[:REMARK_LENGTH]

    for number in count():
        version, position = divmod(number, len(OPERATORS))
        changes = [
            ("NewAttr", f"axis_{version}", remark(), chance.randrange(-4, 1000)),
            ("ModifyAttr", "epsilon", remark(), chance.random()),
            ("NewInput", f"Scale{version}", remark(), None),
            ("NewOutput", f"Mask{version}", remark(), None),
        ]
        yield Step(OPERATORS[position], remark(), changes)


def batches(events: int) -> Iterator[list[Step]]:
    """The batches of a log of that size, except the first, which registers the operators."""
    source = steps()
    for _ in range(events // BATCH_EVENTS - 1):
        yield list(islice(source, BATCH_EVENTS // STEP_EVENTS))


def query_groups(events: int) -> Iterator[list[tuple[str, str]]]:
    """Groups of a random operator and a random past ref, by which each has a checkpoint."""
    chance = random.Random(1)
    earliest = len(OPERATORS) * (1 + STEP_EVENTS)
    for _ in range(30):
        ops = chance.choices(OPERATORS, k=GROUP)
        yield [(op, f"local@#{chance.randint(earliest, events)}") for op in ops]
