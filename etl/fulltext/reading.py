"""From a file or an archive of full texts to one row for each: its passages, or why it has none."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from oag.etl.fulltext.documents import Document
from oag.etl.fulltext.markup import is_markup, read_markup
from oag.etl.fulltext.pdf import is_pdf, read_pdf
from oag.etl.fulltext.sentences import passages
from oag.etl.io.archives import ARCHIVE, members
from oag.etl.io.files import COMPRESSIONS
from oag.etl.io.limits import LONGEST_RECORD, UnreadableFile
from oag.etl.io.streams import stored, unpacked
from oag.etl.normalize.values import BadRecord
from oag.graph.lake.locations import Location

TEXTS = pa.list_(pa.string())
ROW = pa.schema(
    {
        "file": pa.string(),
        "outcome": pa.string(),
        "digest": pa.string(),
        "identifiers": TEXTS,
        "titles": TEXTS,
        "is_guessed": pa.bool_(),
        "title": pa.string(),
        "authors": TEXTS,
        "passages": pa.list_(TEXTS),
    }
)
USED, BAD_ARCHIVE = "used", "bad_archive"
SUFFIXES = (".xml", ".nxml", ".tei", ".pdf")
Row = dict[str, Any]


def rows_of(place: Location, name: str) -> Iterator[Row]:
    is_archive = ARCHIVE.fullmatch(place.name)
    try:
        if is_archive:
            for member, _, stream in members(place):
                if stream and not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member).parts):
                    yield from _rows(f"{name}/{PurePosixPath(member)}", stream)
        else:
            with stored(place) as stream:
                yield from _rows(name, stream)
    except UnreadableFile as error:
        yield {"file": name, "outcome": BAD_ARCHIVE if is_archive else "unreadable", "title": str(error)}


def _rows(name: str, stream: IO[bytes]) -> list[Row]:
    path = PurePosixPath(name.lower())
    codec = COMPRESSIONS.get(path.suffix)
    try:
        content = unpacked(stream, codec).read(LONGEST_RECORD + 1)
        read = read_pdf if is_pdf(content) else read_markup if is_markup(content) else None
        if read is None:
            raise BadRecord("unknown_format" if (path.stem if codec else path.name).endswith(SUFFIXES) else "ignored")
        if len(content) > LONGEST_RECORD:
            raise BadRecord("too_large")
        documents = read(content)
    except (BadRecord, UnreadableFile) as error:
        return [{"file": name, "outcome": str(error) if isinstance(error, BadRecord) else "unreadable"}]
    if len(documents) > 1:
        return [_row(f"{name}#{number}", one) for number, one in enumerate(documents, 1)]
    return [_row(name, documents[0] if documents else Document([]))]


def _row(name: str, document: Document) -> Row:
    if not (found := list(passages(document.paragraphs, document.authors))):
        return {"file": name, "outcome": "no_text"}
    return {
        "file": name,
        "outcome": USED,
        "digest": sha256(" ".join(document.paragraphs).encode()).hexdigest(),
        "identifiers": document.identifiers,
        "titles": document.guessed_titles or [document.title],
        "is_guessed": bool(document.guessed_titles),
        "title": document.title,
        "authors": document.authors,
        "passages": found,
    }
