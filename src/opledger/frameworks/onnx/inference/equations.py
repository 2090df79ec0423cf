"""Einsum's equations."""

from collections import Counter
from collections.abc import Sequence


def parse_equation(equation: str, ranks: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """A label for each axis of each input, and of the output. Raises ValueError if none fits.

    The axes of an ellipsis are numbered from its end, since they broadcast.
    """
    left, arrow, right = equation.replace(" ", "").partition("->")

    def labels(term: str, hidden: int) -> list[str]:
        before, dots, after = term.partition("...")
        letters = before + after
        if hidden < 0 or (hidden and not dots) or (letters and not letters.isalpha()):
            raise ValueError(f"{term} does not fit")
        return [*before, *map(str, reversed(range(hidden))), *after]

    terms = zip(left.split(","), ranks, strict=True)
    inputs = [labels(term, rank - len(term.replace("...", ""))) for term, rank in terms]
    counts = Counter(label for term in inputs for label in term)
    hidden = sum(map(str.isdigit, counts))
    if not arrow:
        once = [label for label, count in counts.items() if count == 1 and label.isalpha()]
        if sorted(once) != sorted(once, key=str.swapcase):
            raise ValueError("engines disagree on whether capital letters come first")
        right = "..." + "".join(sorted(once))
    output = labels(right, hidden)
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise ValueError(f"{right} does not fit")
    return inputs, output
