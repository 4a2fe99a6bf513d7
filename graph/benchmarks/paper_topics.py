"""Paper topic classification: name a paper's topic from its text and its citations.

As in OAG-Bench, a topic comes from the venue, and the venue is hidden. Here each of the largest venues is one topic.
"""

from pathlib import Path

import duckdb

from graph.benchmarks.predictions import load_predictions
from graph.database import connect, literal, over_parquet, pattern
from graph.errors import InputError
from graph.inventory import write_inventory
from graph.lake import MANIFEST, Json, Snapshot, write_manifest
from graph.locations import Location, remove_tree
from graph.settings import BenchmarkSettings
from graph.transfers import staged

TASK = "paper-topics"
PARTS = {"train": "train", "valid": "valid", "test": "holdout"}
"""The set's parts, and the snapshot's splits that they are drawn from."""

_EXAMPLES = """
CREATE TEMP TABLE examples AS
WITH placed AS (
    SELECT p.*, v.name AS venue
    FROM papers p JOIN venues v USING (venue_id)
    WHERE title IS NOT NULL AND v.kind IS DISTINCT FROM 'repository'
        AND coalesce(p.kind, '') NOT IN ('preprint', 'proceedings', 'erratum', 'editorial')
    QUALIFY row_number() OVER (PARTITION BY family_id ORDER BY paper_id) = 1
), largest AS (
    SELECT venue FROM placed GROUP BY venue
    HAVING count(*) >= $min_papers AND count_if(split = 'train') > 0
    ORDER BY count(*) DESC, venue LIMIT $topics
)
SELECT paper_id, title, abstract, year, split, venue AS topic FROM placed SEMI JOIN largest USING (venue)
"""


def build(snapshot: Snapshot, folder: Location, settings: BenchmarkSettings, scratch: Location) -> Json:
    """Write the set and return its card, or say why the snapshot gives none."""
    remove_tree(folder)
    with over_parquet(snapshot, scratch) as db:
        db.execute(_EXAMPLES, {"min_papers": settings.min_papers, "topics": settings.topics})
        topics = dict(db.execute("SELECT topic, count(*) FROM examples GROUP BY 1 ORDER BY 2 DESC, 1").fetchall())
        sizes = dict(db.execute("SELECT split, count(*) FROM examples GROUP BY 1").fetchall())
        if len(topics) < 2 or not sizes.get("holdout"):
            return {"skipped": f"it needs two venues with {settings.min_papers} papers each, and some held out"}
        with staged(folder) as local:
            _save_parts(db, local)
    card = {
        "task": TASK,
        "snapshot": snapshot.name,
        "labels": "derived: a paper's topic is its venue in the snapshot",
        "rows": {part: sizes.get(split, 0) for part, split in PARTS.items()},
        "topics": topics,
    }
    write_inventory(folder)
    write_manifest(folder / MANIFEST, card)
    return card


def _save_parts(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    (folder / "answers").mkdir()

    def save(name: str, query: str) -> None:
        db.execute(f"COPY ({query} ORDER BY 1, 2) TO {literal(folder / f'{name}.parquet')} (FORMAT parquet)")

    for part, split in PARTS.items():
        rows = f"FROM examples WHERE split = '{split}'"
        save(part, f"SELECT paper_id, title, abstract, year{', topic' * (part == 'train')} {rows}")
        if part != "train":
            save(f"answers/{part}", f"SELECT paper_id, topic {rows}")
    inside = "(SELECT paper_id FROM examples)"
    save("citations", f"SELECT * FROM citations WHERE citing_id IN {inside} AND cited_id IN {inside}")


def score(folder: Location, predictions: Location, part: str) -> Json:
    """Accuracy and macro F1 over all the part's papers. One with no prediction counts as wrong."""
    with connect(folder) as db:
        db.read_parquet(pattern(folder / "answers" / f"{part}.parquet")).create_view("answers")
        db.read_parquet(pattern(folder / "train.parquet")).create_view("train")
        load_predictions(db, predictions, "paper_id", "topic")
        faults = {
            f"paper {{}} is not in the {part} part": "SELECT paper_id FROM predictions "
            "ANTI JOIN answers USING (paper_id)",
            "paper {} has more than one topic": "SELECT paper_id FROM predictions GROUP BY 1 HAVING count(*) > 1",
            "{!r} is not one of the set's topics": "SELECT topic FROM predictions WHERE topic NOT IN "
            "(SELECT lower(topic) FROM train)",
        }
        for fault, query in faults.items():
            if found := db.execute(f"{query} ORDER BY 1 LIMIT 1").fetchone():
                raise InputError(f"{predictions}: {fault.format(found[0])}")
        pairs = db.execute(
            "SELECT lower(a.topic), p.topic, count(*) "
            "FROM answers a LEFT JOIN predictions p USING (paper_id) GROUP BY ALL"
        ).fetchall()
    if not pairs:
        raise InputError(f"{folder}: the {part} part is empty")
    total = sum(n for _, _, n in pairs)
    right = {truth: n for truth, guess, n in pairs if truth == guess}
    topics = {topic for *both, _ in pairs for topic in both if topic}
    f1 = [2 * right.get(topic, 0) / sum(n * both.count(topic) for *both, n in pairs) for topic in topics]
    return {
        "metrics": {"accuracy": round(sum(right.values()) / total, 4), "macro_f1": round(sum(f1) / len(f1), 4)},
        "papers": total,
        "unanswered": sum(n for _, guess, n in pairs if guess is None),
    }
