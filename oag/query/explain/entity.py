"""One entity: its values and where each came from, its records, and the links that made it or were refused."""

from collections.abc import Iterator

from oag.etl.link.greedy import JOINED
from oag.etl.link.linker import CERTAIN, FORCED
from oag.etl.link.rows import Row
from oag.graph.schema.entities import TABLE_OF
from oag.query.explain.evidence import Evidence, Subject
from oag.query.explain.ties import with_rival

SHOWN = 20
WIDTH = 100
ITEMS = {"paper": "Records", "author": "Bylines", "venue": "Names", "affiliation": "Names"}
BY_RULE = {"author": "by a person's id", "affiliation": "resolved in the registry"}


def describe(evidence: Evidence, subject: Subject) -> Iterator[str]:
    kind = subject.kind
    yield f"{kind} {subject.id}"
    if kind == "family":
        for row in evidence.rows("FROM papers WHERE family_id = ? ORDER BY paper_id", subject.id):
            yield f"  paper {row['paper_id']}  {row['kind'] or ''} {row['year'] or ''}  {row['title']}"
        return
    (values,) = evidence.rows(f"FROM {TABLE_OF[kind]} WHERE {kind}_id = ?", subject.id)
    origins = _origins(evidence, subject, values)
    for column, value in list(values.items())[1:]:
        if value is not None:
            text = str(value) if len(str(value)) <= WIDTH else f"{str(value)[:WIDTH]}…"
            yield f"  {column:<12} {text}" + (f"  [{origins[column]}]" if column in origins else "")
    if kind != "field":
        yield from _parts(evidence, subject)


def _origins(evidence: Evidence, subject: Subject, values: dict[str, object]) -> dict[str, str]:
    """For each column, the record, mention or name that gave its value."""
    if subject.kind == "paper":
        rows = evidence.rows("FROM provenance WHERE paper_id = ?", subject.id)
        return {column: f"{row['source']}:{row['source_id']}" for row in rows for column in row["columns"]}
    if subject.kind == "author":
        query = """
            SELECT min(source || ':' || source_id || '#' || position) AS first, count(*) AS n
            FROM mentions WHERE author_id = ? AND raw_name = ?
        """
        (row,) = evidence.rows(query, subject.id, values["name"])
        origin = f"printed so {row['n']} times, as in {row['first']}" if row["n"] else "a source's record of the person"
        holders = "SELECT min(members[1]) AS m FROM author_items WHERE cluster = ? AND list_contains(orcids, ?)"
        holder = evidence.rows(holders, subject.cluster, values["orcid"])[0]["m"]
        return {"name": origin, "orcid": holder or "a source's record of the person"}
    if subject.kind == "field":
        return {}
    items = evidence.rows(f"FROM {subject.kind}_items WHERE cluster = ? ORDER BY uses, id", subject.cluster)
    if subject.kind == "affiliation":
        return _institution_origins(items, values)
    return {column: item["members"][0] for item in items for column in values if item.get(column) == values[column]}


def _institution_origins(items: list[Row], values: Row) -> dict[str, str]:
    """`items` has the most used last."""
    if listed := [item["members"][0] for item in items if item.get("listed_as") == item["id"]]:
        return dict.fromkeys(values, f"from the registry, {max(listed)}")
    origins = {"name": "the commonest printed name, with its place to tell it from namesakes"}
    if uses := sum(one["uses"] for item in items for one in item.get("names") or () if one["name"] == values["name"]):
        origins["name"] = f"written so {uses:,} times"
    for item in sorted(items, key=lambda item: bool(item.get("is_stated"))):
        member = item["members"][0]
        how = {"city": f"read from the address of {member}", "ror": f"stated by {member}"}
        if "is_stated" in item:
            how["country"] = how["ror"] if item["is_stated"] else how["city"]
        else:  # The evidence of the first release does not tell these apart, and lacks the spellings.
            how |= {"country": member, "name": member}
        origins |= {column: origin for column, origin in how.items() if item.get(column) == values.get(column)}
    return {"country": "guessed from the name"} | origins


def strength(kind: str, score: float) -> str:
    if score >= FORCED:
        return "by a correction"
    return BY_RULE.get(kind, "by a rule") if score == CERTAIN else f"score {score:+.1f}"


def _parts(evidence: Evidence, subject: Subject) -> Iterator[str]:
    kind, items = subject.kind, f"{subject.kind}_items"
    rows = evidence.rows(
        f"SELECT members, label, count(*) OVER () AS n FROM {items} WHERE cluster = ? ORDER BY 1 LIMIT {SHOWN}",
        subject.cluster,
    )
    yield f"\n{ITEMS[kind]} ({rows[0]['n']:,})"
    yield from (f"  {row['members'][0]}  {row['label']}" for row in rows)
    links = evidence.rows(
        f"""
        SELECT a.members[1] AS one, b.members[1] AS other, score, decision, e.id AS outsider, [a.id, b.id] AS ends
        FROM {kind}_links l JOIN {items} a ON a.id = l.one JOIN {items} b ON b.id = l.other
        LEFT JOIN entities e ON e.kind = '{kind}' AND e.cluster IN (a.cluster, b.cluster) AND e.cluster != $1
        WHERE $1 IN (a.cluster, b.cluster)
        QUALIFY row_number() OVER (PARTITION BY decision = '{JOINED}' ORDER BY score, 1, 2) <= {SHOWN}
        ORDER BY score, 1, 2
        """,
        subject.cluster,
    )
    if joined := [link for link in links if link["decision"] == JOINED]:
        yield "\nLinks, the weakest first"
        yield from (f"  {link['one']} = {link['other']}  ({strength(kind, link['score'])})" for link in joined)
    if refused := [link for link in links if link["outsider"]]:
        yield "\nAlike, but kept apart"
        for link in refused:
            reason = with_rival(evidence, kind, link["decision"], *link["ends"])
            yield f"  {kind} {link['outsider']}: {reason} ({link['one']}, {link['other']})"
