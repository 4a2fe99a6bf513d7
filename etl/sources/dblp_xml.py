"""`dblp.xml`, as a stream of records.

The text is cut into records before any is parsed, so memory stays flat and a broken record costs only itself. The
DTD is never read: it only names HTML's entities, and a parser that sees no DTD can be made to fetch or expand nothing.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from html.entities import name2codepoint
from typing import TextIO
from xml.etree import ElementTree

from etl.sources import values
from etl.sources.entries import Entry, checked, entry, rejected
from etl.sources.files import LONGEST_RECORD, DumpFile, UnreadableFile
from etl.sources.values import BadRecord, plain, text

KINDS = {
    "article": "article", "inproceedings": "conference", "proceedings": "proceedings", "book": "book",
    "incollection": "chapter", "phdthesis": "thesis", "mastersthesis": "thesis", "data": "dataset",
}  # fmt: skip
HOMONYM_NUMBER = r" \d{4}$"
"""What tells `Wei Wang 0001` from his namesakes."""
CHUNK = 2**20
_RECORDS = (*KINDS, "www", "person")
_TAGS = "|".join(_RECORDS)
_HIDDEN = re.compile(rb"<!(?:--.*?(?:-->|\Z)|\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_BOUNDARY = re.compile(rf"<(?:({_TAGS})(?=[\s/>])|/({_TAGS})\s*>|(!--)|(!\[CDATA\[))")
_BETWEEN = re.compile(r"<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*>|</?(?:dblp|r)\b[^>]*>", re.DOTALL)
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z0-9]+);")
_HOMONYM = re.compile(HOMONYM_NUMBER)


def parse(file: DumpFile) -> Iterator[Entry]:
    with file.text(_encoding(file)) as stream:
        for line, raw, is_record in _stretches(stream, file):
            yield entry(line, raw, partial(record, raw)) if is_record else rejected(line, raw, "not_a_record")


def last_cut(text: bytes) -> int:
    """After the last record that ends outside any comment or CDATA."""
    end, hidden = len(text), [match.span() for match in _HIDDEN.finditer(text)]
    while (end := max(text.rfind(f"</{tag}>".encode(), 0, end) for tag in _RECORDS)) >= 0:
        if not any(start < end < stop for start, stop in hidden):
            return text.index(b">", end) + 1
        end = max(start for start, _ in hidden if start < end)
    return 0


def _encoding(file: DumpFile) -> str:
    declared = re.match(r"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", file.head())
    with (file.whole or file).open() as stream:
        if stream.read(3) == codecs.BOM_UTF8 or not declared:
            return "utf-8-sig"
    try:
        return codecs.lookup(declared[1]).name
    except LookupError:
        raise UnreadableFile(f"it declares the unknown encoding {declared[1]}") from None


def _stretches(stream: TextIO, file: DumpFile) -> Iterator[tuple[int, str, bool]]:
    """Each record, and each stretch of stray text between records, with the line on which it starts."""
    buffer, line, inside, scanned = "", file.first_line, False, 0
    while chunk := stream.read(CHUNK):
        buffer, start = buffer + chunk, 0
        while match := _BOUNDARY.search(buffer, scanned):
            if match[3] or match[4]:
                end = buffer.find("-->" if match[3] else "]]>", match.end())
                if end < 0:
                    break
                scanned = end
                continue
            scanned = match.end()
            end = match.start() if match[1] else match.end()
            yield from _stretch(buffer[start:end], line, inside)
            line, start, inside = line + buffer.count("\n", start, end), end, bool(match[1])
        buffer, scanned = buffer[start:], scanned - start
        if len(buffer) > LONGEST_RECORD:
            raise UnreadableFile(f"line {line}: a record is longer than {LONGEST_RECORD // 2**20} MB")
    if file.is_last and not re.search(r"</dblp\s*>|<dblp\s*/>", buffer):
        raise UnreadableFile("it ends before </dblp>, so it is cut short")
    yield from _stretch(buffer, line, inside)


def _stretch(raw: str, line: int, is_record: bool) -> Iterator[tuple[int, str, bool]]:
    if is_record:
        yield line, raw, True
    elif raw.strip() and (stray := _BETWEEN.sub("", raw).strip()):
        yield line + raw.count("\n", 0, max(0, raw.find(stray[:20]))), stray, False


def _character(entity: re.Match[str]) -> str:
    if entity[1] not in name2codepoint:
        raise BadRecord("unknown_entity")
    return chr(name2codepoint[entity[1]])


def record(raw: str) -> Entry:
    try:
        root = ElementTree.fromstring(_ENTITY.sub(_character, raw))
    except ElementTree.ParseError:
        raise BadRecord("bad_xml") from None
    given: dict[str, list[str]] = defaultdict(list)
    for child in root:
        given[child.tag].append("".join(child.itertext()).strip())
    key = plain(root.get("key"))
    if root.tag in KINDS and not (key or "").startswith("dblpnote/"):
        return _paper(root, key, given)
    if not (key or "").startswith("homepages/"):
        return {"outcome": "not_a_paper"}
    person = {
        "names": [name for name in map(values.name, given["author"]) if name],
        "orcid": next((values.orcid(url) for url in given["url"] if "orcid.org/" in url), None),
        "is_many": root.get("publtype") == "disambiguation",
    }
    return {"outcome": "not_a_paper", "person": person}


def _paper(root: ElementTree.Element, key: str | None, given: dict[str, list[str]]) -> Entry:
    one = {tag: found[0] for tag, found in given.items()}
    title = text(one.get("title"))
    first_page, last_page = values.pages(one.get("pages"))
    is_preprint = (key or "").startswith("journals/corr/") and root.tag == "article" and one.get("journal") == "CoRR"
    is_preprint |= root.tag == "article" and "informal" in root.get("publtype", "") and "Dagstuhl" not in str(key)
    return checked(
        {
            "source_id": key,
            "version": root.get("mdate"),
            "title": title and (re.sub(r"(?<!\.)\.$", "", title) or None),  # DBLP ends every title with a full stop.
            "year": values.year(one.get("year")),
            "doi": values.doi_among(given["ee"]),
            "arxiv_id": values.arxiv_id([*given["ee"], one.get("volume")]) if is_preprint else None,
            "kind": "preprint" if is_preprint else KINDS[root.tag],
            "retracted": "withdrawn" in root.get("publtype", "") or None,
            "venue": _venue(root.tag, key or "", one, is_preprint),
            "publisher": text(one.get("publisher") or one.get("school")),
            "volume": text(one.get("volume")),
            "issue": text(one.get("number")),
            "first_page": first_page,
            "last_page": last_page,
            "authors": _authors(root),
            "references": list(dict.fromkeys(cited for cited in given["cite"] if cited.strip("."))),
        }
    )


def _venue(tag: str, key: str, one: dict[str, str], is_preprint: bool) -> Entry | None:
    name = text(one.get("journal") or one.get("booktitle"))
    if name is None:
        return None
    stream = re.match(r"(?:journals|conf)/[^/]+(?=/)", key)
    kind = "journal" if "journal" in one else "conference" if tag in ("inproceedings", "proceedings") else "other"
    return {"source_id": stream and stream[0], "name": name, "kind": "repository" if is_preprint else kind}


def _authors(root: ElementTree.Element) -> list[Entry]:
    written = ((values.name("".join(author.itertext())), author.get("orcid")) for author in root.iterfind("author"))
    return [
        {"position": position, "name": _HOMONYM.sub("", name), "source_id": name, "orcid": values.orcid(orcid)}
        for position, (name, orcid) in enumerate(written, 1)
        if name
    ]
