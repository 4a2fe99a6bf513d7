"""Lists for a curator to review: large or weakly linked clusters, and large institutions that lack a value."""

from oag.graph.duckdb.engine import Engine
from oag.graph.lake.layout import Json, Snapshot
from oag.graph.schema.entities import ENTITY_KINDS, LINKED_KINDS

LIST_LENGTH = 10
ORDERS = {"largest": "size DESC", "least_certain": "weakest_link NULLS LAST"}
_CLUSTERS = "SELECT cluster, count(*) AS size, min(weakest) AS weakest_link FROM resolved GROUP BY 1 HAVING size > 1"
_INSTITUTION_SIZES = """
    SELECT affiliation_id, count(*) AS authorships
    FROM (SELECT unnest(affiliation_ids) AS affiliation_id FROM authorships) GROUP BY 1
"""


def review_lists(engine: Engine, snapshot: Snapshot) -> Json:
    """Return, for each linked kind, its largest clusters and the clusters whose weakest link has the lowest score."""
    lists: Json = {name: {} for name in LINKED_KINDS}
    engine.add_parquet("entities", snapshot.evidence / "entities")
    for kind in (ENTITY_KINDS[name] for name in LINKED_KINDS):
        engine.add_parquet("resolved", snapshot.evidence / kind.name / "resolved")
        for title, order in ORDERS.items():
            lists[kind.name][title] = engine.fetch_dicts(f"""
                SELECT id, t.{kind.label_column} AS name, size, weakest_link
                FROM ({_CLUSTERS}) JOIN entities e USING (cluster) JOIN {kind.table.name} t ON t.{kind.id_column} = id
                WHERE e.kind = '{kind.name}' ORDER BY {order}, id LIMIT {LIST_LENGTH}
            """)
    return lists


def incomplete_institutions(engine: Engine) -> Json:
    """Return the institutions with the most authorships among those without a `ror`, and those without a `country`."""
    engine.add_table("sizes", _INSTITUTION_SIZES)
    query = f"""
        SELECT affiliation_id AS id, name, authorships FROM affiliations JOIN sizes USING (affiliation_id)
        WHERE {{}} IS NULL ORDER BY authorships DESC, id LIMIT {LIST_LENGTH}
    """
    return {column: engine.fetch_dicts(query.format(column)) for column in ("ror", "country")}
