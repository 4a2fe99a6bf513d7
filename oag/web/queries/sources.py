"""Read an entity's source records, its members, and the links that the linker made or refused."""

from collections import defaultdict

from oag.etl.link.greedy import JOINED
from oag.graph.lake.layout import Json
from oag.query.explain.links import describe_link
from oag.web.index.reading import Index, id_list
from oag.web.models import PAGE_SIZE, Entity, Link, Member, Page, SourceRecord, Sources

MAX_RECORDS = 50
MAX_AUTHORS = 15
"""The number of each record's authors that are shown."""
MEMBERS_PER_PAGE = 500


def read_sources(index: Index, entity: Entity, page: int = 1) -> Sources:
    """Return an entity's records, one page of the links that join them, and the refused links to other entities."""
    own, is_joined = f"FROM links WHERE owner_id = {entity.id:d}", f"decision = '{JOINED}'"
    joined = index.rows(f"""
        SELECT *, count(*) OVER () AS total {own} AND {is_joined}
        ORDER BY score, a, b LIMIT {PAGE_SIZE} OFFSET {(page - 1) * PAGE_SIZE:d}""")
    refused = index.rows(f"""
        {own} AND NOT {is_joined} AND other_id != owner_id
        QUALIFY row_number() OVER (PARTITION BY other_id ORDER BY score DESC, a, b) = 1
        ORDER BY score DESC, other_id LIMIT {PAGE_SIZE}""")
    ends = index.tuples(f"""
        SELECT item, member, label FROM members
        WHERE owner_id IN {id_list({entity.id, *(row["other_id"] for row in refused)})}
            AND item IN {id_list({row[end] for row in joined + refused for end in "ab"})}""")
    members = {item: (member, label) for item, member, label in ends}

    def as_link(row: Json) -> Link:
        reason = describe_link(entity.kind, row["score"]) if row["decision"] == JOINED else row["decision"]
        return Link(*members[row["a"]], *members[row["b"]], reason, row["other_id"])

    ((n_members,),) = index.tuples(f"SELECT count(*) FROM members WHERE owner_id = {entity.id:d}")
    links = Page(list(map(as_link, joined)), joined[0]["total"] if joined else 0, page)
    return Sources(read_records(index, entity), links, list(map(as_link, refused)), n_members)


def read_records(index: Index, entity: Entity) -> list[SourceRecord]:
    """Return a paper's records, or what each source says about another entity."""
    if entity.kind == "paper":
        return _paper_records(index, entity.id)
    by_source: dict[str, Json] = defaultdict(dict)
    query = f"""
        SELECT source, heading,
            list(IF(heading = 'ids', value, format('{{}} ({{:,}})', value, n)) ORDER BY n DESC, value)
        FROM source_values WHERE owner_id = {entity.id:d} GROUP BY 1, 2 ORDER BY 1, 2"""
    for source, heading, values in index.tuples(query):
        by_source[source][heading] = values
    return [SourceRecord(source, values) for source, values in by_source.items()]


def _paper_records(index: Index, paper_id: int) -> list[SourceRecord]:
    bylines = index.tuples(f"""
        SELECT source || ':' || source_id, list(raw_name ORDER BY position)[:{MAX_AUTHORS}], count(*) FROM mentions
        WHERE paper_id = {paper_id:d} GROUP BY 1""")
    authors = {name: names + [f"and {n - len(names):,} more"] * (n > len(names)) for name, names, n in bylines}
    records = []
    query = f"SELECT * EXCLUDE (paper_id) FROM records WHERE paper_id = {paper_id:d} ORDER BY source, source_id"
    for row in index.rows(f"{query} LIMIT {MAX_RECORDS}"):
        name, chosen = f"{row.pop('source')}:{row.pop('source_id')}", row.pop("chosen") or []
        values = {"title": row["title"], "authors": authors.get(name), "venue": row["venue"]} | row
        records.append(SourceRecord(name, {key: value for key, value in values.items() if value is not None}, chosen))
    return records


def list_members(index: Index, entity: Entity, containing: str = "", page: int = 1) -> Page[Member]:
    """Return one page of an entity's members, the most used first. `containing` is a text that they must have."""
    query = f"""
        SELECT member, arg_max(label, (uses, label)), sum(uses), count(*) OVER () FROM members
        WHERE owner_id = {entity.id:d} AND contains(lower(concat(label, ' ', member)), lower(?))
        GROUP BY member ORDER BY 3 DESC, 2, 1 LIMIT {MEMBERS_PER_PAGE} OFFSET {(page - 1) * MEMBERS_PER_PAGE:d}"""
    rows = index.tuples(query, containing.strip())
    return Page([Member(*row[:3]) for row in rows], rows[0][3] if rows else 0, page, MEMBERS_PER_PAGE)
