"""A record in PubMed's text format, also called MEDLINE format and saved as `.nbib`."""

import re
from collections import defaultdict

from oag.etl.sources.lists.records import cells_of, listed

TAGS = {
    "id": "PMID", "pmid": "PMID", "date": "DP", "venue": "JT TA BTI", "abstract": "AB",
    "keywords": "OT", "kind": "PT", "publisher": "PB", "volume": "VI", "issue": "IP", "pages": "PG", "issn": "IS",
}  # fmt: skip
_FIELD = re.compile(r"^([A-Z]{2,4}) *- ?(.*(?:\n[ \t].*)*)", re.MULTILINE)


def cells(lines: list[str]) -> dict[str, str]:
    pairs = [(tag, " ".join(value.split())) for tag, value in _FIELD.findall("\n".join(lines))]
    fields = defaultdict(list)
    for tag, value in pairs:
        fields[tag].append(value)
    found, authors = cells_of(fields, TAGS), _authors(pairs)
    is_book = bool(fields["BTI"])
    dois = [one.removesuffix("[doi]") for one in (*fields["AID"], *fields["LID"]) if one.endswith("[doi]")]
    return found | {
        "title": next(filter(None, (_title(" ".join(fields[tag])) for tag in ("TI", "TT", "BTI"))), ""),
        "venue": found["venue"] if fields["TI"] or not is_book else "",
        "kind": ("chapter" if fields["TI"] else "book") if is_book else found["kind"],
        "doi": dois[0] if dois else "",
        "language": "; ".join(fields["LA"]),
        "retracted": "yes" if "Retracted Publication" in fields["PT"] else "",
        "fields": listed(heading.partition("/")[0].lstrip("*") for heading in fields["MH"]),
        "full_names": listed(name for name, _ in authors),
        "addresses": " ".join(f"[{name}] {address};" for name, some in authors for address in some),
        "affiliations": listed(dict.fromkeys(address for _, some in authors for address in some)),
    }


def _title(written: str) -> str:
    """Without the closing full stop and the brackets that mark a translation. Empty for a placeholder."""
    title = re.sub(r"(?<!\.)\.$", "", written)
    title = re.sub(r"^\[((?:[^][]|\[[^][]*\])*)\]$", r"\1", title).removesuffix(" (author's transl)")
    return "" if title.lower().rstrip(".") in ("not available", "in process citation") else title


def _authors(pairs: list[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """Each with the addresses that follow it. `AU` repeats `FAU` in short, and stands alone in older records."""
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
