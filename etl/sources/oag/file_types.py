"""What a JSON file of OAG or the citation network holds: its container, release, half and kind of record."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice

from oag.etl.io import json_arrays
from oag.etl.io.files import DumpFile, refuse_wide_text
from oag.etl.io.splitting import Format
from oag.etl.normalize.values import BadRecord
from oag.etl.sources.common.json_values import Members, members
from oag.etl.sources.oag import entity_files, papers

SAMPLED = 50
RELEASES = ("OAG v1", "OAG v2", "OAG v2.1", "OAG v3", *(f"citation network v{number}" for number in range(10, 15)))
DOCUMENT = re.compile(r"(?:readme|licen[cs]e|changelog|manifest).*|.*\.(?:md|html?|pdf|py|sh|md5|sha\d*)")
_ONE_TO_A_LINE = re.compile(r'^[\[,]?\s*\{\s*".*\}\s*[,\]]?\s*$|^[\[,]?\s*\{\s*".{10000}', re.MULTILINE)
_SPREAD_OUT = re.compile(r'\s*(?:\[\s*)?\{[ \t]*\n\s*"|\s*\[\s*\{.*\}\s*,\s*\{.*\}\s*\]\s*$')
_FOREIGN_KEYS = frozenset(
    "authorships publication_year abstract_inverted_index display_name authors_parsed journal-ref submitter "
    "container-title issued reference-count message items results".split()
)
_FOREIGN_START = re.compile(
    r'[\s\[]*\{\s*"(?:items|status|message|meta|results|indexed|DOI)"|[^\n]{0,20}"https://openalex\.org/'
)
_HALF = re.compile(r"(mag|aminer)(?![a-z])")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")


def _formats(read: papers.Reader, *labels: str) -> dict[str, Format]:
    containers = {
        "json": Format(partial(papers.parse, read=read)),
        "array": Format(partial(papers.parse_array, read=read), json_arrays.last_cut, lone_return_ends_line=False),
    }
    return {_role(container, label): form for container, form in containers.items() for label in labels}


def _role(container: str, label: str) -> str:
    return f"{container}, {label}" if label else container


PAPERS = _formats(papers.paper_of, "", *RELEASES)
ENTITIES = {kind: _formats(read, f"OAG {kind}") for kind, read in entity_files.READERS.items()}


def role_of(file: DumpFile, half: str) -> str | None:
    """None for the other half of OAG, and for another source's JSON. The linking pairs belong to both halves."""
    head = "" if DOCUMENT.fullmatch(file.plain_name) else file.head()
    container = _container(file, head)
    if container is None:
        return None
    records = _sample(head, container)
    if 2 * sum(map(_is_foreign, records)) > len(records) or (not records and _FOREIGN_START.match(head)):
        return None
    kinds = Counter(entity_files.kind_of(record, file.plain_name) for record in records)
    has_papers = not records or any("title" in record for record in records)
    kind = None if has_papers else kinds.most_common(1)[0][0]
    releases = Counter(filter(None, (_release(record, container) for record in records if kind is None)))
    release = releases.most_common(1)[0][0] if releases else ""
    if not (kind and kind.endswith("pairs")) and half not in _halves(file, records, release):
        return None
    return _role(container, f"OAG {kind}" if kind else release)


def _container(file: DumpFile, head: str) -> str | None:
    if head.lstrip()[:1] in ("", "<"):
        return None
    if _SPREAD_OUT.match(head) or re.fullmatch(r"\s*\[\s*\{[^\n]*\s*", head):
        return "array"
    if _ONE_TO_A_LINE.search(head) or head.lstrip().startswith("{"):
        return "json"
    if file.plain_name.endswith((".txt", ".json", ".jsonl")):
        refuse_wide_text(file, head)
    return "json" if file.plain_name.endswith((".json", ".jsonl")) else None


def _sample(head: str, container: str) -> list[Members]:
    texts = head.split("\n")
    if container == "array":
        encoded = head.encode(errors="replace")
        texts = [encoded[start:end].decode() for start, end in json_arrays.spans(encoded)]
    records = []
    for text in islice(filter(str.strip, texts), SAMPLED):
        with suppress(BadRecord, RecursionError):
            records.append(papers.record_of(text.strip().strip(",")))
    return records


def _is_foreign(record: Members) -> bool:
    """OpenAlex's, Crossref's, arXiv's, or not a scholarly record at all."""
    is_of_crossref = "doi" in record and isinstance(record.get("title", []), list) and not {"id", "_id"} & record.keys()
    return (
        is_of_crossref
        or not _FOREIGN_KEYS.isdisjoint(record)
        or "openalex.org/" in str(record.get("id"))
        or not {"id", "_id", "title", "mid"} & record.keys()
    )


def _release(record: Members, container: str) -> str | None:
    """None where the record could be of several."""
    key, venue, authors = record.get("id"), record.get("venue"), record.get("authors")
    named = members(venue).keys() & {"raw", "name"} if isinstance(venue, dict) else set()
    is_number, is_uuid, is_hex = str(key).isdigit(), _UUID.fullmatch(str(key)), _OBJECT_ID.fullmatch(str(key))
    has_bare_names = isinstance(authors, list) and any(isinstance(author, str) for author in authors)
    is_of_network = is_number and named == {"raw"} and bool({"fos", "indexed_abstract"} & record.keys())
    signs = {
        "citation network v13": "_id" in record,
        "OAG v3": "venue_id" in record,
        "citation network v10": is_uuid and has_bare_names,
        "OAG v1": is_uuid or (is_hex and isinstance(venue, str)),
        "OAG v2.1": named == {"name"},
        "citation network v12": is_of_network and isinstance(key, int),
        "citation network v11": is_of_network,
        "citation network v14": is_hex and named and (container == "array" or "v12_id" in record),
        "OAG v2": named == {"raw"} and (is_hex or (is_number and "doc_type" in record)),
    }
    return next((release for release, fits in signs.items() if fits), None)


def named_half(file: DumpFile) -> str | None:
    """The half of OAG that the file's name begins with, or else its nearest folder's."""
    parts = (file.plain_name, *reversed(file.name.lower().split("/")))
    return next((named[1] for part in parts if (named := _HALF.match(part))), None)


def _halves(file: DumpFile, records: list[Members], release: str) -> set[str]:
    """OAG's file names say. A renamed file with MAG's ids may be MAG's own, or AMiner's copy of them."""
    if named := named_half(file):
        return {named}
    has_own_ids = any(_OBJECT_ID.fullmatch(str(record.get("id"))) for record in records)
    is_of_oag = release.startswith("OAG") or any(entity_files.kind_of(record, "") for record in records)
    return {"aminer", "mag"} if is_of_oag and not has_own_ids and release != "OAG v3" else {"aminer"}
