"""The tables of docs/results.md that the benchmarks fill in, by part."""

from tools.results import Table

COLUMNS = ("measure", "opledger", "compared with", "ratio")

TABLES = {
    "onnx_models": Table(
        name="speed-4-onnx",
        title="Speed: ONNX models",
        command=".venv/bin/python -m benchmarks onnx_models --cpu --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        The yardstick is a process that imports onnx and onnxruntime, and opens a session on the
        same file. Whole processes take turns, and the time is CPU time. The first two models are a
        transformer encoder of opset 20 with dynamic sizes, of 50 narrow layers or 4 wide ones, and
        each layer needs rewrites. MiniLM is of opset 11, so it goes up to opset 12, and is only
        copied for onnxruntime 1.6. Nodes that are alike are decided once, so a network without
        repeated layers costs more for each node.
        """,
    ),
    "startup": Table(
        name="speed-1-commands",
        title="Speed: commands",
        command=".venv/bin/python -m benchmarks startup --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        Whole processes alternate with Paddle's. opledger is installed from a wheel into a new
        environment, with bytecode compiled. The first run also indexes the catalogue. The bare
        command is a typer program with two commands, which prints its argument.
        """,
    ),
    "store": Table(
        name="speed-2-store",
        title="Speed: the store",
        command=".venv/bin/python -m benchmarks store --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        The peer is `eventsourcing` on SQLite, with declarative aggregates and its default JSON
        transcoder. It validates no types, hashes nothing, records no actor and has no search index.
        **It is fastest with its aggregates held** in a dict of the caller's, where it neither sees
        other writers nor survives a failed command. Its other rows use `repository.get` with an
        unlimited cache, which does both, as opledger does. sqlite3 is the floor: `json.dumps` into
        one table. opledger runs through its public API, but for the hashing row, which times the
        first half of `verify`. On a virtual machine a ratio moves by up to a fifth between runs.

        1,000 operators get checkpoints in turn, each with four changes. Notes and remarks are 140
        characters of seeded words with a Zipf distribution, and a batch is 1,000 events. All stores
        use WAL and `synchronous=FULL`, and take turns in a rotating order.

        - A commit is the mean of 500, so WAL checkpoints count. opledger indexes text on searching,
        so that cost is in the row of the first search, and in no other.
        - Our `replay` rewrites every table and commits. The peer rebuilds its aggregates in memory,
        and sqlite3 only parses.
        - `last_checkpoint` asks about random operators. The peer reads a fresh snapshot.
        - Bytes on disk are counted with the WAL folded in, before any snapshot or search.
        """,
    ),
    "scale": Table(
        name="speed-3-scale",
        title="Speed: ten times the events",
        command=".venv/bin/python -m benchmarks scale --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        One run on the large log is compared with the median of three on the small one. Each job has
        a process of its own, and is timed without its start-up.
        """,
    ),
    "paddle_models": Table(
        name="speed-4-paddle",
        title="Speed: long Paddle programs",
        command=".venv/bin/python -m benchmarks paddle_models --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        Whole commands are timed, on a chain in which every operator has a finding. `migrate` turns
        each `round` into ten nodes, then reads and checks the result. Nodes that are alike are
        decided once, so a program without repeated layers costs more for each node.
        """,
    ),
    "migrator": Table(
        name="speed-5-migrator",
        title="Speed: Migrator",
        command=".venv/bin/python -m benchmarks migrator --record",
        inputs="timing",
        columns=COLUMNS,
        method="""
        100,000 nodes of one operator cross five checkpoints: an attribute is added, one is renamed,
        a rule maps the values of a third, a default changes, and one is deleted. The peer is
        `pyrmute` 0.11 with a hand-written function for each step, through `migrate_batch_data`,
        which is its fastest call and validates nothing. Both sides return whole nodes, and the
        results must be equal. The time is CPU time, and includes planning.

        Every node has an `eps` of its own. In the first two rows it is only moved, and in the last
        a rule's condition compares it.
        """,
    ),
}
