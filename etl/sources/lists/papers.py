"""Convert one row of a user's list to a paper entry."""

import re
from hashlib import blake2b
from unicodedata import normalize

from oag.etl.normalize import access, bylines, cell_values, emails, identifiers, numeric, vocabulary
from oag.etl.normalize.cleaning import clean_name, clean_text
from oag.etl.normalize.markup import strip_markup
from oag.etl.normalize.types import BadRecord, Entry
from oag.etl.sources.arxiv import clean_arxiv_id
from oag.etl.sources.common.entries import validate_paper
from oag.etl.sources.common.json_values import distinct

Cells = dict[str, str]
"""The non-empty cells of a row, by field."""
_SCOPUS_ID = re.compile(r"\s*\((\d{6,12})\)")
"""The author id that Scopus writes in brackets after a name."""
_ADDRESS = re.compile(r"\[([^][]*)\]([^[]*)")
"""`[names] address`, as Web of Science writes it."""
_CITED_DOI = re.compile(r"10\.\d{4,9}/(?:\S*<\S*>\S*;2-[\w#]|(?:[^\s;,|\]'\"()]|\([^\s()]*\))+)")
"""A DOI within a list of references. The first alternative is the SICI form, which contains `<`, `>` and `;`."""
_NUMBERING_FIELDS = ("volume", "issue", "first_page", "pages")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def parse_paper(cells: Cells, day_first: bool | None, surname_first: bool, venue_kind: str | None) -> Entry:
    """Convert a row of a user's list to the columns of a record, deriving an id if the row has none.

    The arguments after `cells` say how the list writes dates, names and venues (see `sheets.Conventions`).
    """
    get = cells.get
    year, date = cell_values.parse_year_and_date(get("date"), cell_values.parse_year_cell(get("year")), day_first)
    doi = identifiers.parse_doi(get("doi")) or identifiers.find_doi_in_urls([get("url", "")])
    kind = vocabulary.parse_paper_kind(*cell_values.split_items(normalize("NFKC", get("kind", ""))))
    first_page, last_page = cell_values.parse_page_range(get("pages"))
    volume, issue = cell_values.parse_volume_and_issue(get("volume"))
    venue = cell_values.clean_phrase(get("venue") or get("conference"))
    venue_kind = vocabulary.VENUE_KIND_BY_PAPER_KIND.get(kind or "") or (venue_kind if get("venue") else "conference")
    eprint = re.sub(r"(?i)^arxiv:\s*", "", get("arxiv_id", ""))
    if re.fullmatch(r"[0-9]{3,4}\.[0-9]{1,5}", eprint):
        eprint = clean_arxiv_id(eprint) or ""
    paper = {
        "title": cell_values.clean_phrase(get("title")),
        "abstract": clean_text(get("abstract")),
        "keywords": distinct(map(clean_text, cell_values.split_items(get("keywords")))),
        "year": year,
        "date": date,
        "language": vocabulary.parse_language(get("language")),
        "doi": doi,
        "pmid": identifiers.parse_pmid(get("pmid")),
        "pmcid": identifiers.parse_pmcid(get("pmcid")),
        "url": access.first_url(link.rstrip(";,") for link in get("url", "").split()),
        "arxiv_id": identifiers.find_arxiv_id([eprint, f"abs/{eprint}", doi, get("url")]),
        "kind": kind,
        "retracted": _BOOLEANS.get(get("retracted", "").lower()),
        "venue": {"name": venue, "kind": venue_kind, "issn": identifiers.parse_issn(get("issn"))} if venue else None,
        "publisher": clean_text(get("publisher")),
        "volume": volume,
        "issue": cell_values.clean_numbering(get("issue")) or issue,
        "first_page": cell_values.clean_numbering(get("first_page")) or first_page,
        "last_page": cell_values.clean_numbering(get("last_page")) or last_page,
        "n_citations": cell_values.parse_count(get("n_citations")),
        "authors": _authors(cells, surname_first),
        "fields": [{"name": name} for name in distinct(map(clean_text, cell_values.split_items(get("fields"))))],
        "references": _references(get("references", ""), "id" in cells),
    }
    return validate_paper({"source_id": clean_text(get("id")) or _derive_id(cells, paper, surname_first), **paper})


def _derive_id(cells: Cells, paper: Entry, surname_first: bool) -> str:
    """Derive an id for a row without one, from its title and its DOI, or else its title and its other details.

    Existing lakes depend on these ids. The cells are therefore read without the usual repairs, so that adding a repair
    never changes an id.
    """
    get = cells.get
    try:
        names = bylines.split_byline(_byline(cells), surname_first)
    except BadRecord:
        names = [author["name"] for author in paper["authors"]]
    volume, issue, first_page, pages = (cell_values.clean_numbering(get(name)) for name in _NUMBERING_FIELDS)
    first_page = first_page or numeric.parse_pages(re.sub(r"^pp?\.\s*", "", pages or ""))[0]
    details = [paper["year"], clean_text(get("venue") or get("conference")), names[0] if names else None]
    details += [volume, issue, first_page, paper["pmid"], paper["arxiv_id"]]
    title = clean_text(strip_markup(get("title", ""), keeps_scripts=False))
    parts = [title, paper["doi"]] if paper["doi"] else [title, *details]
    key = "\0".join(re.sub(r"[\s.,:;'\"‘’“”–—-]", "", str(part or "")).casefold() for part in parts)
    return blake2b(key.encode(), digest_size=8).hexdigest()


def _byline(cells: Cells) -> str:
    """Return the text of the author list, without e-mail addresses and Scopus ids."""
    raw = cell_values.unwrap_python_list(cells.get("full_names") or cells.get("authors", ""))
    return _SCOPUS_ID.sub("", emails.remove_emails(raw))


def _authors(cells: Cells, surname_first: bool) -> list[Entry]:
    """Return the authors with their affiliations, and with Scopus ids if every author has one."""
    names = bylines.parse_byline(_byline(cells), surname_first)
    ids = _SCOPUS_ID.findall(cells.get("full_names") or cells.get("authors", ""))
    authors = []
    for index, (name, addresses) in enumerate(zip(names, _affiliations(cells, names), strict=True)):
        source_id = f"scopus-{ids[index]}" if len(ids) == len(names) else None
        affiliations = [{"printed": address} for address in distinct(map(clean_name, addresses))]
        authors.append({"name": name, "source_id": source_id, "affiliations": affiliations or None})
    return bylines.number_authors(authors)


def _affiliations(cells: Cells, names: list[str]) -> list[list[str]]:
    """Return the affiliations of each author. They are empty if the row does not show which belongs to whom."""
    addresses = cells.get("addresses", "")
    if grouped := _ADDRESS.findall(addresses) if addresses.startswith("[") else []:  # `[Roe, Jane; Li, Bo] Univ X`
        people = [(bylines.parse_byline(f"{group};"), address) for group, address in grouped]
        return [[address for group, address in people if name in group] for name in names]
    parts = addresses.split(";")
    if len(parts) == len(names) and all(map(_starts_with_name, parts, names)):  # `Roe J., Univ X; Li, Bo, Univ Y`
        return [[_without_name(part, name)] for part, name in zip(parts, names, strict=True)]
    # Without names, one affiliation applies to all authors, and several are paired with the authors by position.
    parts = cell_values.unwrap_python_list(cells.get("affiliations", addresses)).rstrip("; ").split(";")
    if len(parts) == 1 or len(names) == 1:
        return [parts] * len(names)
    return [[part] for part in parts] if len(parts) == len(names) and not addresses else [[]] * len(names)


def _starts_with_name(address: str, name: str) -> bool:
    """Return whether the first word of an address is one of the words of the author's name."""
    return address.strip().replace(",", " ").partition(" ")[0] in name.split()


def _without_name(address: str, name: str) -> str:
    """Remove the name from the start of an address. It ends at the first comma, or at the second as in `Li, Bo,`."""
    first, _, rest = address.partition(",")
    second, _, after = rest.partition(",")
    is_given_name = "." not in first and name.startswith(second.strip().rstrip(".")[:2]) and len(second.split()) < 4
    return after if is_given_name else rest


def _references(raw: str, has_ids: bool) -> list[str]:
    """Return the cited DOIs, and the cited ids of this list. References that are only free text are dropped."""
    parts = cell_values.split_items(_CITED_DOI.sub(" ; ", raw) if "/" in raw else raw)
    ids = parts if has_ids and not any(" " in part for part in parts) else []
    dois = map(identifiers.parse_doi, _CITED_DOI.findall(raw))
    return distinct([*(part for part in ids if "doi" not in part.lower()), *dois])
