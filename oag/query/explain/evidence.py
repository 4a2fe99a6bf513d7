"""Query a snapshot's `evidence/` folder, which has the linker's items, links and decisions."""

import re
from dataclasses import dataclass

import pyarrow as pa

from oag.errors import InputError
from oag.etl.link.institutions.items import stable_name
from oag.etl.link.institutions.readings import readings_of_text
from oag.etl.normalize.folding import fold
from oag.graph.duckdb.connection import fetch_dicts, open_parquet, parquet_sql
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.schema.entities import LINKED_KINDS
from oag.query.show import describe_removal

MAX_ITEMS = 2_000


@dataclass(frozen=True)
class Subject:
    """The entity that an ID on the command line refers to."""

    kind: str
    id: int
    cluster: int
    item: int | None = None
    """Set if the ID named one record, mention or string, and not the whole entity."""
    remark: str | None = None
    """A note for the user, for example that the ID was redirected."""

    def differs_from(self, other: "Subject") -> bool:
        """Whether the two are different entities, or were given as different records or names of one entity."""
        return self != other and (self.id != other.id or None not in (self.item, other.item))


class EvidenceReader:
    """A DuckDB connection to a snapshot's tables and evidence.

    It adds the views `entities` (the cluster of each id), `provenance` (the record behind each value of a paper) and,
    for each linked kind, `KIND_items` and `KIND_links`. A link's `decision` says that it joined its items, or why not.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        if not snapshot.evidence.is_dir():
            raise InputError(f"snapshot {snapshot.name} cannot be explained: a purge removed its evidence folder")
        self.snapshot, self.db = snapshot, open_parquet(snapshot)
        for name in ("entities", "provenance"):
            self.db.execute(f"CREATE VIEW {name} AS FROM {parquet_sql(snapshot.evidence / name)}")
        for kind in LINKED_KINDS:
            folder = snapshot.evidence / kind
            items, links, resolved = (parquet_sql(folder / name) for name in ("items", "links", "resolved"))
            self.db.execute(f"""
                CREATE VIEW {kind}_items AS
                SELECT i.*, coalesce(r.cluster, id) AS cluster FROM {items} i LEFT JOIN {resolved} r USING (id);
                CREATE VIEW {kind}_links AS
                SELECT id AS a, link."right" AS b, link.score, link.decision FROM {resolved}, unnest(links) t(link)
                UNION ALL SELECT "left", "right", score, veto FROM {links} WHERE veto IS NOT NULL
            """)

    def rows(self, query: str, *parameters: object) -> list[Json]:
        """Run a query with these parameters, and return its rows as dictionaries."""
        return list(fetch_dicts(self.db.execute(query, parameters)))

    def items(self, kind: str, condition: str, *parameters: object) -> pa.Table:
        """Return the linker's rows for records, mentions or names that meet an SQL condition, up to `MAX_ITEMS`."""
        query = f"FROM {kind}_items WHERE {condition} ORDER BY id LIMIT {MAX_ITEMS}"
        return self.db.sql(query, params=parameters).to_arrow_table().combine_chunks()

    def find(self, text: str) -> Subject | str:
        """Look up an oag id, or a name such as `dblp:conf/x/Y`. For an id that is gone, return a line that says why."""
        text = text.strip()
        if not re.fullmatch(r"[0-9]{1,16}", text):
            return self._find_by_name(text)
        entity_id, remark = int(text), None
        for row in self.rows("FROM redirects WHERE old_id = ?", entity_id):
            if row["new_id"] is None:
                return f"{entity_id} is gone ({row['reason']}): {describe_removal(row['reason'])}"
            entity_id, remark = row["new_id"], f"{entity_id} was merged into {row['new_id']}"
        for row in self.rows("FROM entities WHERE id = ?", entity_id):
            return Subject(row["kind"], entity_id, row["cluster"], remark=remark)
        raise InputError(f"snapshot {self.snapshot.name} has no id {entity_id}")

    def _find_by_name(self, text: str) -> Subject:
        """Find the entity that `source:source_id` or `text:NAME` refers to, trying each kind in turn.

        If several entities match, the one with the most matches is returned, and its remark lists the others.
        """
        source, colon, rest = text.partition(":")
        if not colon:
            raise InputError(f"{text!r} is not an oag id or a source:source_id. For a DOI, `oag show` gives the oag id")
        member = f"text:{fold(rest)}" if source.lower() == "text" else f"{source.lower()}:{rest.strip()}"
        searches = [(kind, "list_contains(members, ?)", member) for kind in LINKED_KINDS]
        # An affiliation that no record has word for word can still be found by the institution that it is parsed into.
        if source.lower() == "text" and (readings := readings_of_text(rest.strip())):
            has_name = "starts_with(replace(members[1], '#', ' ') || ' ', ? || ' ')"
            searches.append(("affiliation", has_name, stable_name(readings[0])))
        for kind, condition, name in searches:
            query = f"""
                SELECT e.id, cluster, min(i.id) AS item, count(*) AS n
                FROM {kind}_items i JOIN entities e USING (cluster)
                WHERE e.kind = '{kind}' AND {condition} GROUP BY ALL ORDER BY n DESC, 1
            """
            if rows := self.rows(query, name):
                others = ", ".join(str(row["id"]) for row in rows[1:10])
                remark = f"{text} is also part of {others}" if others else None
                return Subject(kind, rows[0]["id"], rows[0]["cluster"], rows[0]["item"], remark)
        raise InputError(f"snapshot {self.snapshot.name} has nothing called {text}")
