"""Explain one entity: where each value came from, which items it has, and which links were made or refused."""

from collections.abc import Iterator

from oag.etl.link.greedy import JOINED
from oag.etl.link.rows import Row
from oag.graph.schema.entities import ENTITY_KINDS, LINKED_KINDS, TABLE_OF
from oag.query.explain.evidence import EvidenceReader, Subject
from oag.query.explain.links import describe_link
from oag.query.explain.ties import describe_decision

MAX_LISTED = 20
MAX_VALUE_CHARS = 100


def explain_entity(evidence: EvidenceReader, subject: Subject) -> Iterator[str]:
    """Yield the lines of `oag explain ID`: the entity's values and their origins, its source data, and its links."""
    kind = subject.kind
    yield f"{kind} {subject.id}"
    if kind == "family":
        for row in evidence.rows("FROM papers WHERE family_id = ? ORDER BY paper_id", subject.id):
            yield f"  paper {row['paper_id']}  {row['kind'] or ''} {row['year'] or ''}  {row['title']}"
        return
    (values,) = evidence.rows(f"FROM {TABLE_OF[kind]} WHERE {kind}_id = ?", subject.id)
    origins = _value_origins(evidence, subject, values) if kind in LINKED_KINDS else {}
    corrected = _set_values(evidence, subject)
    origins |= corrected
    for column, value in list(values.items())[1:]:
        if value is None and column in corrected:
            yield f"  {column:<12} (none)  [{corrected[column]}]"
        elif value is not None:
            text = str(value) if len(str(value)) <= MAX_VALUE_CHARS else f"{str(value)[:MAX_VALUE_CHARS]}…"
            yield f"  {column:<12} {text}" + (f"  [{origins[column]}]" if column in origins else "")
    if kind in LINKED_KINDS:
        yield from _list_items_and_links(evidence, subject)


def _set_values(evidence: EvidenceReader, subject: Subject) -> dict[str, str]:
    """Return, for each column that a `set` line gave its value, a description of that line."""
    return {
        column: f"set by a correction since {line['since']}"
        + (f", decision {line['decision']}" if line["decision"] else "")
        for column, line in evidence.snapshot.set_values.get(str(subject.id), {}).items()
    }


def _value_origins(evidence: EvidenceReader, subject: Subject, values: Row) -> dict[str, str]:
    """Return, for each column, the record, mention or name that supplied its value."""
    if subject.kind == "paper":
        rows = evidence.rows("FROM provenance WHERE paper_id = ?", subject.id)
        return {column: f"{row['source']}:{row['source_id']}" for row in rows for column in row["columns"]}
    if subject.kind == "author":
        query = """
            SELECT min(source || ':' || source_id || '#' || position) AS first, count(*) AS n
            FROM mentions WHERE author_id = ? AND raw_name = ?
        """
        (row,) = evidence.rows(query, subject.id, values["name"])
        from_profile = "from a source's own record of the person"
        name = f"written this way {row['n']} times, as in {row['first']}" if row["n"] else from_profile
        query = "SELECT min(members[1]) AS member FROM author_items WHERE cluster = ? AND list_contains(orcids, ?)"
        (row,) = evidence.rows(query, subject.cluster, values["orcid"])
        return {"name": name, "orcid": row["member"] or from_profile}
    items = evidence.rows(f"FROM {subject.kind}_items WHERE cluster = ? ORDER BY uses, id", subject.cluster)
    if subject.kind == "affiliation":
        return _institution_origins(items, values)
    return {column: item["members"][0] for item in items for column in values if item.get(column) == values[column]}


def _institution_origins(items: list[Row], values: Row) -> dict[str, str]:
    """Say, for each of an institution's columns, where its value came from, such as the registry or an address.

    `items` are the linker's rows for the institution's names, least used first. The most used one wins.
    """
    if registry_ids := [item["members"][0] for item in items if item.get("listed_as") == item["id"]]:
        return dict.fromkeys(values, f"from the registry, {max(registry_ids)}")
    origins = {"name": "the most frequent name, with a location to distinguish it from others of that name"}
    spellings = [spelling for item in items for spelling in item.get("names") or ()]
    if uses := sum(spelling["uses"] for spelling in spellings if spelling["name"] == values["name"]):
        origins["name"] = f"written this way {uses:,} times"
    # A value that a source stated wins over one that was parsed from an address.
    for item in sorted(items, key=lambda item: bool(item.get("is_stated"))):
        member = item["members"][0]
        texts = {"city": f"read from the address of {member}", "ror": f"stated by {member}"}
        if "is_stated" in item:
            texts["country"] = texts["ror"] if item["is_stated"] else texts["city"]
        else:  # Release 8b17508 recorded neither where a country came from, nor the spellings.
            texts |= {"country": member, "name": member}
        origins |= {column: text for column, text in texts.items() if item.get(column) == values.get(column)}
    return {"country": "guessed from the name"} | origins


def _list_items_and_links(evidence: EvidenceReader, subject: Subject) -> Iterator[str]:
    """Yield lines that list the entity's records, mentions or names, its weakest links, and refused links to others."""
    kind, items = subject.kind, f"{subject.kind}_items"
    query = f"SELECT members, label, count(*) OVER () AS n FROM {items} WHERE cluster = ? ORDER BY 1 LIMIT {MAX_LISTED}"
    rows = evidence.rows(query, subject.cluster)
    yield f"\n{str(ENTITY_KINDS[kind].members).capitalize()} ({rows[0]['n']:,})"
    yield from (f"  {row['members'][0]}  {row['label']}" for row in rows)
    if unlisted := rows[0]["n"] - len(rows):
        yield f"  and {unlisted:,} more"
    query = f"""
        SELECT x.members[1] AS name_a, y.members[1] AS name_b, a, b, score, decision, e.id AS other_entity
        FROM {kind}_links JOIN {items} x ON x.id = a JOIN {items} y ON y.id = b
        LEFT JOIN entities e ON e.kind = '{kind}' AND e.cluster IN (x.cluster, y.cluster) AND e.cluster != $1
        WHERE $1 IN (x.cluster, y.cluster)
        QUALIFY row_number() OVER (PARTITION BY decision = '{JOINED}' ORDER BY score, 1, 2) <= {MAX_LISTED}
        ORDER BY score, 1, 2
    """
    links = evidence.rows(query, subject.cluster)
    if joined := [link for link in links if link["decision"] == JOINED]:
        yield "\nLinks, the weakest first"
        yield from (f"  {link['name_a']} = {link['name_b']}  ({describe_link(kind, link['score'])})" for link in joined)
    if refused := [link for link in links if link["other_entity"]]:
        yield "\nSimilar, but kept apart"
        for link in refused:
            reason = describe_decision(evidence, kind, link)
            yield f"  {kind} {link['other_entity']}: {reason} ({link['name_a']}, {link['name_b']})"
