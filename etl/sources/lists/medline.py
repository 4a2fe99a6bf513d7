"""Convert a record in PubMed's text format to cells. The format is also called MEDLINE, and is saved as `.nbib`."""

import re
from collections import defaultdict

from oag.etl.sources.lists.exports import join_items, select_cells

TAGS = {
    "id": "PMID", "pmid": "PMID", "pmcid": "PMC", "date": "DP", "venue": "JT TA BTI", "abstract": "AB",
    "keywords": "OT", "kind": "PT", "publisher": "PB", "volume": "VI", "issue": "IP", "pages": "PG", "issn": "IS",
}  # fmt: skip
"""For each field, the tags that may give it, in order of preference."""
_FIELD = re.compile(r"^([A-Z]{2,4}) *- ?(.*(?:\n[ \t].*)*)", re.MULTILINE)
"""A tag and its value, which continues on indented lines."""


def to_cells(lines: list[str]) -> dict[str, str]:
    """Convert the lines of one MEDLINE record to text by oag's field names, such as `title` and `venue`."""
    pairs = [(tag, " ".join(value.split())) for tag, value in _FIELD.findall("\n".join(lines))]
    fields = defaultdict(list)
    for tag, value in pairs:
        fields[tag].append(value)
    cells, authors = select_cells(fields, TAGS), _authors(pairs)
    is_book = bool(fields["BTI"])
    dois = [value.removesuffix("[doi]") for value in (*fields["AID"], *fields["LID"]) if value.endswith("[doi]")]
    return cells | {
        "title": next(filter(None, (bare_title(" ".join(fields[tag])) for tag in ("TI", "TT", "BTI"))), ""),
        "venue": cells["venue"] if fields["TI"] or not is_book else "",
        "kind": ("chapter" if fields["TI"] else "book") if is_book else cells["kind"],
        "doi": dois[0] if dois else "",
        "language": "; ".join(fields["LA"]),
        "retracted": "yes" if "Retracted Publication" in fields["PT"] else "",
        "fields": join_items(heading.partition("/")[0].lstrip("*") for heading in fields["MH"]),
        "full_names": join_items(name for name, _ in authors),
        "addresses": " ".join(f"[{name}] {address};" for name, addresses in authors for address in addresses),
        "affiliations": join_items(dict.fromkeys(address for _, addresses in authors for address in addresses)),
    }


def bare_title(raw: str) -> str:
    """Remove a PubMed title's final full stop and the brackets that mark a translation. A placeholder becomes empty."""
    title = re.sub(r"(?<!\.)\.$", "", raw)
    title = re.sub(r"^\[((?:[^][]|\[[^][]*\])*)\]$", r"\1", title).removesuffix(" (author's transl)")
    return "" if title.lower().rstrip(".") in ("not available", "in process citation") else title


def _authors(pairs: list[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """Return `(name, addresses)` for each author in a record's `(tag, value)` pairs.

    `AU` is a short form that repeats the preceding `FAU`. Older records have only `AU`, where `Tamm AB` is rewritten as
    `Tamm, AB,`.
    """
    authors: list[tuple[str, list[str]]] = []
    previous, is_author = "", False
    for tag, value in pairs:
        if tag in ("FAU", "CN"):
            authors.append((value, []))
        elif tag == "AU" and previous != "FAU":
            authors.append((re.sub(r" ([A-Z]{1,4})(?=$| Jr| Sr| \d)", r", \1,", value, count=1), []))
        elif tag == "AD" and is_author:
            authors[-1][1].append(value.replace("[", "(").replace("]", ")"))
        previous, is_author = tag, tag in ("FAU", "AU", "CN") or (is_author and tag in ("AD", "AUID"))
    return authors
