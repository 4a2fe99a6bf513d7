"""Lists for a curator to review: large or weakly linked clusters, and large institutions that lack a value."""

from oag.graph.duckdb.connection import fetch_dicts, open_parquet, parquet_sql
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.lake.locations import Location
from oag.graph.schema.entities import ENTITY_KINDS, LINKED_KINDS

LIST_LENGTH = 10
ORDERS = {"largest": "size DESC", "least_certain": "weakest_link"}


def review_lists(snapshot: Snapshot, scratch: Location) -> Json:
    """Return, for each linked kind, its largest clusters and the clusters whose weakest link has the lowest score."""
    lists: Json = {name: {} for name in LINKED_KINDS}
    with open_parquet(snapshot, scratch) as db:
        for kind in (ENTITY_KINDS[name] for name in LINKED_KINDS):
            clusters = f"""
                SELECT cluster, count(*) AS size, min(weakest) AS weakest_link
                FROM {parquet_sql(snapshot.evidence / kind.name / "resolved")} GROUP BY 1 HAVING size > 1
            """
            for title, order in ORDERS.items():
                query = f"""
                    SELECT id, t.{kind.label_column} AS name, size, weakest_link
                    FROM ({clusters}) JOIN {parquet_sql(snapshot.evidence / "entities")} e USING (cluster)
                    JOIN {kind.table.name} t ON t.{kind.id_column} = id
                    WHERE e.kind = '{kind.name}' ORDER BY {order}, id LIMIT {LIST_LENGTH}
                """
                lists[kind.name][title] = list(fetch_dicts(db.execute(query)))
    return lists


def incomplete_institutions(snapshot: Snapshot, scratch: Location) -> Json:
    """Return the institutions with the most authorships among those without a `ror`, and those without a `country`."""
    with open_parquet(snapshot, scratch) as db:
        db.execute("""
            CREATE TABLE sizes AS SELECT affiliation_id, count(*) AS authorships
            FROM (SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships) GROUP BY 1
        """)
        query = f"""
            SELECT affiliation_id AS id, name, authorships FROM affiliations JOIN sizes USING (affiliation_id)
            WHERE {{}} IS NULL ORDER BY authorships DESC, id LIMIT {LIST_LENGTH}
        """
        return {column: list(fetch_dicts(db.execute(query.format(column)))) for column in ("ror", "country")}
