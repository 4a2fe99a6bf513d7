"""From one row of a list, its cells named, to a paper."""

import re
from hashlib import blake2b
from unicodedata import normalize

from oag.etl.normalize import bylines, cell_values, values, vocabulary
from oag.etl.normalize.markup import without_markup
from oag.etl.normalize.values import BadRecord, text
from oag.etl.sources.arxiv import own_id
from oag.etl.sources.common.entries import Entry, checked
from oag.etl.sources.common.json_values import distinct

Cells = dict[str, str]
_SCOPUS_ID = re.compile(r"\s*\((\d{6,12})\)")
_ADDRESS = re.compile(r"\[([^][]*)\]([^[]*)")
_CITED_DOI = re.compile(r"10\.\d{4,9}/(?:\S*<\S*>\S*;2-[\w#]|(?:[^\s;,|\]'\"()]|\([^\s()]*\))+)")
_NUMBERS = ("volume", "issue", "first_page", "pages")
_ANSWERS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def paper(cells: Cells, day_first: bool | None, surname_first: bool, venue_kind: str | None) -> Entry:
    get = cells.get
    year, date = cell_values.dated(get("date"), cell_values.year(get("year")), day_first)
    doi = values.doi(get("doi")) or values.doi_among([get("url", "")])
    kind = vocabulary.kind(*cell_values.items(normalize("NFKC", get("kind", ""))))
    first_page, last_page = cell_values.pages(get("pages"))
    volume, issue = cell_values.volume_and_issue(get("volume"))
    venue = cell_values.phrase(get("venue") or get("conference"))
    venue_kind = vocabulary.VENUE_OF_KIND.get(kind or "") or (venue_kind if get("venue") else "conference")
    eprint = re.sub(r"(?i)^arxiv:\s*", "", get("arxiv_id", ""))
    if re.fullmatch(r"[0-9]{3,4}\.[0-9]{1,5}", eprint):
        eprint = own_id(eprint) or ""
    found = {
        "title": cell_values.phrase(get("title")),
        "abstract": text(get("abstract")),
        "keywords": distinct(map(text, cell_values.items(get("keywords")))),
        "year": year,
        "date": date,
        "language": vocabulary.language(get("language")),
        "doi": doi,
        "pmid": vocabulary.pmid(get("pmid")),
        "arxiv_id": values.arxiv_id([eprint, f"abs/{eprint}", doi, get("url")]),
        "kind": kind,
        "retracted": _ANSWERS.get(get("retracted", "").lower()),
        "venue": {"name": venue, "kind": venue_kind, "issn": values.issn(get("issn"))} if venue else None,
        "publisher": text(get("publisher")),
        "volume": volume,
        "issue": cell_values.number(get("issue")) or issue,
        "first_page": cell_values.number(get("first_page")) or first_page,
        "last_page": cell_values.number(get("last_page")) or last_page,
        "n_citations": cell_values.count(get("n_citations")),
        "authors": _authors(cells, surname_first),
        "fields": [{"name": name} for name in distinct(map(text, cell_values.items(get("fields"))))],
        "references": _references(get("references", ""), "id" in cells),
    }
    return checked({"source_id": text(get("id")) or _made_id(cells, found, surname_first), **found})


def _made_id(cells: Cells, found: Entry, surname_first: bool) -> str:
    """From the title and the DOI, or else from what tells papers of one title apart.

    Ids in lakes depend on this. It reads the cells without repairs, so that a new repair changes no id.
    """
    get = cells.get
    try:
        names = bylines.split(_byline(cells), surname_first)
    except BadRecord:
        names = [author["name"] for author in found["authors"]]
    volume, issue, first_page, pages = (cell_values.number(get(name)) for name in _NUMBERS)
    first_page = first_page or values.pages(re.sub(r"^pp?\.\s*", "", pages or ""))[0]
    place = [found["year"], text(get("venue") or get("conference")), names[0] if names else None]
    place += [volume, issue, first_page, found["pmid"], found["arxiv_id"]]
    parts = [text(without_markup(get("title", ""), keeps_scripts=False)), *([found["doi"]] if found["doi"] else place)]
    folded = "\0".join(re.sub(r"[\s.,:;'\"‘’“”–—-]", "", str(part or "")).casefold() for part in parts)
    return blake2b(folded.encode(), digest_size=8).hexdigest()


def _byline(cells: Cells) -> str:
    written = cell_values.unbracketed(cells.get("full_names") or cells.get("authors", ""))
    return _SCOPUS_ID.sub("", values.without_emails(written))


def _authors(cells: Cells, surname_first: bool) -> list[Entry]:
    names = bylines.names(_byline(cells), surname_first)
    ids = _SCOPUS_ID.findall(cells.get("full_names") or cells.get("authors", ""))
    return bylines.numbered(
        {
            "name": name,
            "source_id": f"scopus-{ids[at]}" if len(ids) == len(names) else None,
            "affiliations": [{"printed": one} for one in distinct(map(values.name, printed))] or None,
        }
        for at, (name, printed) in enumerate(zip(names, _affiliations(cells, names), strict=True))
    )


def _affiliations(cells: Cells, names: list[str]) -> list[list[str]]:
    """Each author's, where the row says whose is which."""
    addresses = cells.get("addresses", "")
    if grouped := _ADDRESS.findall(addresses) if addresses.startswith("[") else []:  # `[Roe, Jane; Li, Bo] Univ X`
        people = [(bylines.names(f"{some};"), address) for some, address in grouped]
        return [[address for some, address in people if name in some] for name in names]
    parts = addresses.split(";")
    if len(parts) == len(names) and all(map(_begins_with, parts, names)):  # `Roe J., Univ X; Li, Bo, Univ Y`
        return [[_after_name(part, name)] for part, name in zip(parts, names, strict=True)]
    parts = cell_values.unbracketed(cells.get("affiliations", addresses)).rstrip("; ").split(";")
    if len(parts) == 1 or len(names) == 1:
        return [parts] * len(names)
    return [[part] for part in parts] if len(parts) == len(names) and not addresses else [[]] * len(names)


def _begins_with(address: str, name: str) -> bool:
    return address.strip().replace(",", " ").partition(" ")[0] in name.split()


def _after_name(address: str, name: str) -> str:
    first, _, rest = address.partition(",")
    second, _, after = rest.partition(",")
    is_given_name = "." not in first and name.startswith(second.strip().rstrip(".")[:2]) and len(second.split()) < 4
    return after if is_given_name else rest


def _references(written: str, has_ids: bool) -> list[str]:
    """The list's own ids, and DOIs. A reference that is only described names nothing."""
    parts = cell_values.items(_CITED_DOI.sub(" ; ", written) if "/" in written else written)
    own = parts if has_ids and not any(" " in part for part in parts) else []
    return distinct(
        [*(part for part in own if "doi" not in part.lower()), *map(values.doi, _CITED_DOI.findall(written))]
    )
