"""The figures that every comparison on generated cases reports, and what it requires of them."""

from collections import Counter

from tools import results

COLUMNS = (
    "engine", "working pairs", "called `ok`", "broken pairs", "called `ok`", "migrations", "wrong",
)  # fmt: skip


def record_and_assert(table, name, pairs, seed):
    """No broken pair is `ok`, no migration is wrong, and 98% of the working pairs are `ok`."""
    good = [pair for pair in pairs if not pair.is_broken]
    broken = [pair for pair in pairs if pair.is_broken]
    missed = [pair for pair in broken if pair.is_ok]
    migrations = [pair.migration for pair in pairs if pair.migration]
    wrong = [pair for pair in migrations if pair.is_broken]
    cleared = sum(pair.is_ok for pair in good)
    row = len(good), results.share(cleared, len(good)) if good else 0, len(broken), len(missed)
    table.update((name, *row, len(migrations), len(wrong)), note=f"Seed {seed}.")
    doubts = (each for pair in good for each in pair.findings if each.blocks)
    print(*Counter(map(str, doubts)).most_common(25), *missed, *wrong, sep="\n")
    assert migrations
    assert [str(pair) for pair in missed + wrong] == []
    assert cleared >= 0.98 * len(good)
