"""The public SQL views. They use only SQLite's own functions, and add nothing to a commit.

They restate `Pointers` and `ReleaseOrder` of the ledger package in SQL. They read stored events as
they are, so an upcaster for a checkpoint, a change or a release needs its counterpart here.
CROSS JOIN fixes the order of the loops, so that no plan depends on statistics.
"""

from opledger.projections.tables import HISTORY

_RELEASES = """(
  SELECT seq, registry, name, count(*) OVER (PARTITION BY registry) AS total,
    row_number() OVER (
      PARTITION BY registry ORDER BY CASE WHEN by_number THEN sort_key || name ELSE seq END
    ) AS position
  FROM (
    SELECT *, min(sort_key NOT NULL) OVER (PARTITION BY registry) AS by_number
    FROM releases WHERE seq NOT IN (SELECT target FROM retractions)
  )
)"""

# Each operator's last event: the last write since the newest release, or else that release's.
_TIPS = f"""WITH newest AS (SELECT registry, seq FROM {_RELEASES} WHERE position = total),
tips AS (
  SELECT h.registry, h.name AS op, h.target AS seq
  FROM (
    SELECT registry, name, target, max(seq) AS seq FROM heads
    WHERE kind = '{HISTORY}' GROUP BY registry, kind, name
  ) h LEFT JOIN newest r ON r.registry = h.registry
  WHERE h.seq > ifnull(r.seq, 0)
  UNION ALL
  SELECT r.registry, held.key, held.value
  FROM newest r CROSS JOIN events e ON e.seq = r.seq
  CROSS JOIN json_each(e.body, '$.histories') held
  WHERE NOT EXISTS (
    SELECT 1 FROM heads h
    WHERE h.registry = r.registry AND h.kind = '{HISTORY}' AND h.name = held.key AND h.seq > r.seq
  )
)"""

_QUERIES = {
    "version_map": f"""{_TIPS}
SELECT t.registry, t.op, c.version FROM tips t CROSS JOIN checkpoints c ON c.seq = t.seq""",
    "last_checkpoint": f"""{_TIPS}
SELECT t.registry, t.op, c.version,
  json_extract(e.body, '$.note') AS note,
  json_extract(e.body, '$.time') AS time,
  json_extract(e.body, '$.actor') AS actor,
  c.seq
FROM tips t CROSS JOIN checkpoints c ON c.seq = t.seq CROSS JOIN events e ON e.seq = c.seq""",
    "release_versions": f"""SELECT
  r.registry, r.name AS "release", held.key AS op, c.version, r.position
FROM {_RELEASES} r CROSS JOIN events e ON e.seq = r.seq
CROSS JOIN json_each(e.body, '$.histories') held
CROSS JOIN checkpoints c ON c.seq = held.value""",
    # The operator comes from the checkpoint, so that a filter on it skips the changes unread.
    "changes": """SELECT e.seq,
  json_extract(k.body, '$.registry') AS registry,
  json_extract(k.body, '$.op') AS op,
  c.version,
  json_extract(e.body, '$.type') AS kind,
  json_extract(e.body, '$.name') AS name,
  json_extract(e.body, '$.default.type') AS default_type,
  json_extract(e.body, '$.default.value') AS default_value,
  json_extract(e.body, '$.time') AS time,
  json_extract(e.body, '$.actor') AS actor,
  EXISTS (SELECT 1 FROM retractions WHERE target = c.seq) AS retracted,
  json_extract(e.body, '$.to') AS new_name,
  ifnull(json_extract(e.body, '$.remark'), '') AS remark,
  c.seq AS checkpoint
FROM checkpoints c CROSS JOIN events k ON k.seq = c.seq
CROSS JOIN events e ON e.seq BETWEEN c.seq + 1 AND c.seq + c.changes""",
}

VIEWS = {name: f"CREATE VIEW {name} AS {query}" for name, query in _QUERIES.items()}
