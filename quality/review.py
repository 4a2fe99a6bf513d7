"""The clusters that most deserve a person's look: the largest, and those that hang on the weakest link."""

from graph.database import over_parquet, parquet
from graph.lake import Json, Snapshot
from graph.locations import Location

LISTED = 10
KINDS = {
    "paper": ("papers", "title"),
    "author": ("authors", "name"),
    "venue": ("venues", "name"),
    "affiliation": ("affiliations", "name"),
}
ORDERS = {"largest": "size DESC", "least_certain": "weakest"}


def review_lists(snapshot: Snapshot, scratch: Location) -> Json:
    lists: Json = {}
    with over_parquet(snapshot, scratch) as db:
        for kind, (table, name) in KINDS.items():
            clusters = f"""
                SELECT cluster, count(*) AS size, min(weakest) AS weakest
                FROM {parquet(snapshot.evidence / kind / "resolved")} GROUP BY 1 HAVING size > 1
            """
            for title, order in ORDERS.items():
                rows = db.execute(f"""
                    SELECT id, t.{name}, size, weakest
                    FROM ({clusters}) JOIN {parquet(snapshot.evidence / "entities")} e USING (cluster)
                    JOIN {table} t ON t.{kind}_id = id
                    WHERE e.kind = '{kind}' ORDER BY {order}, id LIMIT {LISTED}
                """).fetchall()
                lists.setdefault(kind, {})[title] = [
                    dict(zip(("id", "name", "size", "weakest_link"), row, strict=True)) for row in rows
                ]
    return lists
