"""Work out the role of a JSON file of OAG or the citation network, from a sample of its records.

A role names the *container* (`json` for one record to a line, or `array`), and then the release or the kind of entity:
`json, OAG v2` or `array, OAG authors`.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice

from oag.etl.io import json_records
from oag.etl.io.files import DumpFile, require_utf8
from oag.etl.io.splitting import FileFormat
from oag.etl.normalize.types import BadRecord
from oag.etl.sources.common import json_arrays
from oag.etl.sources.common.json_values import JsonObject, as_object
from oag.etl.sources.oag import entity_files, papers

RECORDS_SAMPLED = 50
RELEASES = ("OAG v1", "OAG v2", "OAG v2.1", "OAG v3", *(f"citation network v{number}" for number in range(10, 15)))
DOCUMENT = re.compile(r"(?:readme|licen[cs]e|changelog|manifest).*|.*\.(?:md|html?|pdf|py|sh|md5|sha\d*)")
"""The names of files that are never data, even if they quote some."""
_ONE_TO_A_LINE = re.compile(r'^[\[,]?\s*\{\s*".*\}\s*[,\]]?\s*$|^[\[,]?\s*\{\s*".{10000}', re.MULTILINE)
"""A line that is a whole JSON object, or the start of a very long one."""
_SPREAD_OUT = re.compile(r'\s*(?:\[\s*)?\{[ \t]*\n\s*"|\s*\[\s*\{.*\}\s*,\s*\{.*\}\s*\]\s*$')
"""The start of indented JSON, or a whole array on one line."""
_FOREIGN_KEYS = frozenset(
    "authorships publication_year abstract_inverted_index display_name authors_parsed journal-ref submitter "
    "container-title issued reference-count message items results".split()
)
"""Keys that only OpenAlex, Crossref and arXiv write."""
_FOREIGN_START = re.compile(
    r'[\s\[]*\{\s*"(?:items|status|message|meta|results|indexed|DOI)"|[^\n]{0,20}"https://openalex\.org/'
)
_HALF = re.compile(r"(mag|aminer)(?![a-z])")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")
"""AMiner's own ids are MongoDB object ids."""


def _formats(read: papers.Reader, *labels: str) -> dict[str, FileFormat]:
    """Return parsers for JSON lines and JSON arrays, keyed `json, LABEL` and `array, LABEL` for each of `labels`."""
    lines = FileFormat(partial(papers.parse_lines, read=read))
    array = FileFormat(partial(papers.parse_array, read=read), json_arrays.last_boundary, lone_return_ends_line=False)
    return {_role("json", label): lines for label in labels} | {_role("array", label): array for label in labels}


def _role(container: str, label: str) -> str:
    """Return the name of a file format, such as `json, OAG v2`, or just `json` if there is no label."""
    return f"{container}, {label}" if label else container


PAPER_FORMATS = _formats(papers.parse_paper, "", *RELEASES)
ENTITY_FORMATS = {kind: _formats(read, f"OAG {kind}") for kind, read in entity_files.READERS.items()}
"""For each kind of entity or linking pair, its formats by role."""


def role_of(file: DumpFile, half: str) -> str | None:
    """Name the format and content of a JSON file, such as `json, OAG v2` or `array, OAG authors`.

    Return None for a file that does not belong to `half`, which is `mag` or `aminer`.
    Files of MAG–AMiner links belong to both.
    """
    head = "" if DOCUMENT.fullmatch(file.plain_name) else file.head()
    container = _container(file, head)
    if container is None:
        return None
    records = _sample_records(head, container)
    if 2 * sum(map(_is_foreign, records)) > len(records) or (not records and _FOREIGN_START.match(head)):
        return None
    kinds = Counter(entity_files.entity_kind(record, file.plain_name) for record in records)
    has_papers = not records or any("title" in record for record in records)
    kind = None if has_papers else kinds.most_common(1)[0][0]
    releases = Counter(filter(None, (_detect_release(record, container) for record in records if kind is None)))
    release = releases.most_common(1)[0][0] if releases else ""
    if not (kind and kind.endswith("pairs")) and half not in _possible_halves(file, records, release):
        return None
    return _role(container, f"OAG {kind}" if kind else release)


def _container(file: DumpFile, head: str) -> str | None:
    """Return `array` for a JSON array, `json` for one record to a line, or None if the file is not JSON."""
    if head.lstrip()[:1] in ("", "<"):
        return None
    if _SPREAD_OUT.match(head) or re.fullmatch(r"\s*\[\s*\{[^\n]*\s*", head):
        return "array"
    if _ONE_TO_A_LINE.search(head) or head.lstrip().startswith("{"):
        return "json"
    if file.plain_name.endswith((".txt", ".json", ".jsonl")):
        require_utf8(file, head)
    return "json" if file.plain_name.endswith((".json", ".jsonl")) else None


def _sample_records(head: str, container: str) -> list[JsonObject]:
    """Parse the first records in the head of a file, skipping broken ones."""
    texts = head.split("\n")
    if container == "array":
        encoded = head.encode(errors="replace")
        texts = [encoded[start:end].decode() for start, end in json_records.object_ranges(encoded)]
    records = []
    for text in islice(filter(str.strip, texts), RECORDS_SAMPLED):
        with suppress(BadRecord, RecursionError):
            records.append(papers.parse_json(text.strip().strip(",")))
    return records


def _is_foreign(record: JsonObject) -> bool:
    """Return whether a record is from OpenAlex, Crossref or arXiv, or is not a scholarly record at all."""
    is_of_crossref = "doi" in record and isinstance(record.get("title", []), list) and not {"id", "_id"} & record.keys()
    is_of_other_source = not _FOREIGN_KEYS.isdisjoint(record) or "openalex.org/" in str(record.get("id"))
    return is_of_crossref or is_of_other_source or not {"id", "_id", "title", "mid"} & record.keys()


def _detect_release(record: JsonObject, container: str) -> str | None:
    """Return the release whose typical keys and ids a paper has, or None if it could be from several."""
    key, venue, authors = record.get("id"), record.get("venue"), record.get("authors")
    name_keys = as_object(venue).keys() & {"raw", "name"} if isinstance(venue, dict) else set()
    is_number, is_uuid, is_hex = str(key).isdigit(), _UUID.fullmatch(str(key)), _OBJECT_ID.fullmatch(str(key))
    has_bare_names = isinstance(authors, list) and any(isinstance(author, str) for author in authors)
    is_network = is_number and name_keys == {"raw"} and bool({"fos", "indexed_abstract"} & record.keys())
    signs = {  # The first release that fits wins.
        "citation network v13": "_id" in record,
        "OAG v3": "venue_id" in record,
        "citation network v10": is_uuid and has_bare_names,
        "OAG v1": is_uuid or (is_hex and isinstance(venue, str)),
        "OAG v2.1": name_keys == {"name"},
        "citation network v12": is_network and isinstance(key, int),
        "citation network v11": is_network,
        "citation network v14": is_hex and name_keys and (container == "array" or "v12_id" in record),
        "OAG v2": name_keys == {"raw"} and (is_hex or (is_number and "doc_type" in record)),
    }
    return next((release for release, fits in signs.items() if fits), None)


def named_half(file: DumpFile) -> str | None:
    """Return `mag` or `aminer` if the file's name, or else its nearest such folder's, starts with that word."""
    parts = (file.plain_name, *reversed(file.name.lower().split("/")))
    return next((match[1] for part in parts if (match := _HALF.match(part))), None)


def _possible_halves(file: DumpFile, records: list[JsonObject], release: str) -> set[str]:
    """Return which of OAG's two sources, `mag` and `aminer`, a file may belong to.

    OAG's own file names say which. A renamed file with MAG's ids may be from MAG, or be AMiner's copy of those papers.
    """
    if half := named_half(file):
        return {half}
    has_aminer_ids = any(_OBJECT_ID.fullmatch(str(record.get("id"))) for record in records)
    is_of_oag = release.startswith("OAG") or any(entity_files.entity_kind(record, "") for record in records)
    return {"aminer", "mag"} if is_of_oag and not has_aminer_ids and release != "OAG v3" else {"aminer"}
