"""Looking things up in a snapshot's evidence."""

import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from oag.errors import InputError
from oag.etl.link.institutions.items import lasting_name
from oag.etl.link.institutions.readings import read_text
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import over_parquet, parquet, records
from oag.graph.lake.layout import Snapshot

LINKED_KINDS = ("paper", "author", "venue", "affiliation")
ITEMS_READ = 2_000


@dataclass(frozen=True)
class Subject:
    """What an ID on the command line stands for."""

    kind: str
    id: int
    cluster: int
    item: int | None = None
    """Set where the ID named one record, mention or string, and not the whole entity."""
    remark: str | None = None


class Evidence:
    def __init__(self, snapshot: Snapshot) -> None:
        if not snapshot.evidence.is_dir():
            raise InputError(f"snapshot {snapshot.name} has no evidence: it goes when a takedown is purged")
        self.snapshot = snapshot
        self.db = over_parquet(snapshot)
        for name in ("entities", "provenance"):
            self.db.execute(f"CREATE VIEW {name} AS FROM {parquet(snapshot.evidence / name)}")
        for kind in LINKED_KINDS:
            items, links, resolved = (
                parquet(snapshot.evidence / kind / name) for name in ("items", "links", "resolved")
            )
            self.db.execute(f"""
                CREATE VIEW {kind}_items AS
                SELECT i.*, coalesce(r.cluster, id) AS cluster FROM {items} i LEFT JOIN {resolved} r USING (id);
                CREATE VIEW {kind}_links AS
                SELECT id AS one, link."right" AS other, link.score, link.decision
                FROM {resolved}, unnest(links) t(link)
                UNION ALL SELECT "left", "right", score, veto FROM {links} WHERE veto IS NOT NULL
            """)

    def rows(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        return list(records(self.db.execute(query, parameters)))

    def items(self, kind: str, condition: str, *parameters: object) -> pa.Table:
        query = f"FROM {kind}_items WHERE {condition} ORDER BY id LIMIT {ITEMS_READ}"
        return self.db.sql(query, params=parameters).to_arrow_table().combine_chunks()

    def find(self, written: str) -> Subject | str:
        """One of our ids, live or retired, or a name such as `dblp:conf/x/Y`. For an id that is gone, why."""
        written = written.strip()
        if not re.fullmatch(r"[0-9]{1,16}", written):
            return self._by_name(written)
        number, remark = int(written), None
        for row in self.rows("FROM redirects WHERE old_id = ?", number):
            if row["new_id"] is None:
                why = "it was taken down" if row["reason"] == "removed" else "its records left the dumps"
                return f"{number} is gone ({row['reason']}): {why}"
            number, remark = row["new_id"], f"{number} was merged into {row['new_id']}"
        for row in self.rows("FROM entities WHERE id = ?", number):
            return Subject(row["kind"], number, row["cluster"], remark=remark)
        raise InputError(f"snapshot {self.snapshot.name} has no id {number}")

    def _by_name(self, written: str) -> Subject:
        source, colon, rest = written.partition(":")
        if not colon:
            raise InputError(f"{written!r} is not an id: give a number, or source:source_id")
        member = f"text:{fold(rest)}" if source.lower() == "text" else f"{source.lower()}:{rest.strip()}"
        searches: list[tuple[str, str, object]] = [(kind, "list_contains(members, ?)", member) for kind in LINKED_KINDS]
        if source.lower() == "text":  # An affiliation that no record prints is still found by what it is read as.
            searches += [
                ("affiliation", "starts_with(replace(members[1], '#', ' ') || ' ', ? || ' ')", lasting_name(one))
                for one in read_text(rest.strip())
            ][:1]
        for kind, condition, wanted in searches:
            query = f"""
                SELECT e.id, cluster, min(i.id) AS item, count(*) AS n
                FROM {kind}_items i JOIN entities e USING (cluster)
                WHERE e.kind = '{kind}' AND {condition}
                GROUP BY ALL ORDER BY n DESC, 1
            """
            if found := self.rows(query, wanted):
                others = ", ".join(str(row["id"]) for row in found[1:10])
                remark = f"{written} is also part of {others}" if others else None
                return Subject(kind, found[0]["id"], found[0]["cluster"], found[0]["item"], remark)
        raise InputError(f"snapshot {self.snapshot.name} has nothing called {written}")
