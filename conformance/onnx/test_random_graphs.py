"""No random graph migrates to other numbers."""

from collections import Counter

from conformance.onnx import figures, random_graphs

SEED, COUNT = 2028, 1000


def test_no_random_graph_is_migrated_wrongly():
    trials = list(random_graphs.trials(SEED, COUNT))
    counts = Counter(trial.outcome for trial in trials)
    runs = sum(trial.runs for trial in trials)
    row = [COUNT, runs, *(counts[outcome] for outcome in random_graphs.OUTCOMES)]
    figures.RANDOM_GRAPHS.write([row], note=f"Seed {SEED}.")
    assert not [trial for trial in trials if trial.outcome == "wrong"]
    assert counts["same"] > 0.7 * COUNT
