"""What most deserves a person's look: large or weakly linked clusters, and large institutions that lack a value."""

from oag.graph.duckdb.connection import over_parquet, parquet, records
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location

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


def incomplete_institutions(snapshot: Snapshot, scratch: Location) -> Json:
    """The institutions with the most authorships among those without a ROR id, and among those without a country."""
    with over_parquet(snapshot, scratch) as db:
        db.execute("""
            CREATE TABLE sizes AS SELECT affiliation_id, count(*) AS authorships
            FROM (SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships) GROUP BY 1
        """)
        largest = """
            SELECT affiliation_id AS id, name, authorships FROM affiliations JOIN sizes USING (affiliation_id)
            WHERE {} IS NULL ORDER BY authorships DESC, id LIMIT {}
        """
        return {column: list(records(db.execute(largest.format(column, LISTED)))) for column in ("ror", "country")}
