"""The words by which pages name kinds of entity, columns and relations."""

import csv
from collections.abc import Sequence

from oag.curation.decisions import Decision

NOUNS = {
    "paper": "paper", "author": "person", "venue": "venue", "affiliation": "institution", "field": "field",
    "funder": "funder", "country": "country", "family": "family",
}  # fmt: skip
PLURALS = {kind: f"{noun}s" for kind, noun in NOUNS.items()}
PLURALS |= {"author": "people", "country": "countries", "family": "families"}
_COLUMN_LABELS = {
    "doi": "DOI", "pmid": "PubMed id", "pmcid": "PMC id", "arxiv_id": "arXiv id", "orcid": "ORCID", "issn": "ISSN",
    "ror": "ROR id", "kind": "Type", "n_citations": "Citations", "url": "Web page", "license": "Licence",
    "open_access_url": "Free copy", "open_access_status": "Open access", "ids": "Ids",
    "n_self_citations": "Self-citations", "topic_level": "Topic level",
}  # fmt: skip
IDENTIFIER_SITES = {
    "doi": "https://doi.org/", "pmid": "https://pubmed.ncbi.nlm.nih.gov/", "arxiv_id": "https://arxiv.org/abs/",
    "pmcid": "https://pmc.ncbi.nlm.nih.gov/articles/", "orcid": "https://orcid.org/", "ror": "https://ror.org/",
    "issn": "https://portal.issn.org/resource/ISSN/",
}  # fmt: skip
"""The address that each public identifier is appended to."""
_COLLABORATORS = {"author": "Top co-authors", "affiliation": "Top partner institutions"}


def column_label(column: str) -> str:
    """Return the label of a column, such as `First page` for `first_page`."""
    return _COLUMN_LABELS.get(column, column.replace("_", " ").capitalize())


def decision_headline(decision: Decision) -> str:
    """Return a decision's summary. That of a `set` gains the value, which the stored one omits if it is a name."""
    if decision.action != "set":
        return decision.summary
    column, _, value = next(csv.reader(decision.lines))[-1].partition("=")
    return f"Set {column} to “{value}”" if value else decision.summary


def labelled_choices(values: Sequence[str], none_label: str) -> list[tuple[str, str]]:
    """Return the (value, label) of each option of a menu, after one that chooses nothing."""
    return [("", none_label), *((value, value.capitalize()) for value in values)]


def relation_heading(kind: str, relation: str) -> str:
    """Return the heading of the list of an entity's neighbours that have one relation to it."""
    if relation in ("parent", "part"):
        headings = ("Broader fields", "Narrower fields") if kind == "field" else ("Part of", "Parts")
        return headings[relation == "part"]
    if kind == relation:
        return _COLLABORATORS[kind]
    is_own = kind == "paper" or (kind, relation) == ("author", "affiliation")
    return PLURALS[relation].capitalize() if is_own else f"Top {PLURALS[relation]}"
