"""Read a file or an archive of full texts, giving a row for each text with its passages or the reason it has none."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from oag.etl.fulltext.documents import Document
from oag.etl.fulltext.pdf import is_pdf, read_pdf
from oag.etl.fulltext.sentences import split_passages
from oag.etl.fulltext.xml_articles import is_xml_article, read_xml_articles
from oag.etl.io.archives import ARCHIVE_NAME, archive_members
from oag.etl.io.files import COMPRESSIONS, HIDDEN_PREFIXES
from oag.etl.io.limits import MAX_RECORD_BYTES, UnreadableFile
from oag.etl.io.streams import decompress, open_raw
from oag.etl.normalize.types import BadRecord
from oag.graph.lake.locations import Location

TEXTS = pa.list_(pa.string())
TEXT_SCHEMA = pa.schema(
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
"""The row for one text. For a file that cannot be opened, `title` contains the error message."""
USED, BAD_ARCHIVE = "used", "bad_archive"
"""Two outcomes of a file. `USED` is provisional, until `matching` has found the text's paper."""
SUFFIXES = (".xml", ".nxml", ".tei", ".pdf")
"""An unrecognised file with one of these suffixes is reported as `unknown_format`, and any other as `ignored`."""
Row = dict[str, Any]


def read_text_rows(path: Location, name: str) -> Iterator[Row]:
    """Yield a row for each text in the file or archive at `path`. `name` is what the `file` column calls it."""
    is_archive = ARCHIVE_NAME.fullmatch(path.name)
    try:
        if is_archive:
            for member, _, stream in archive_members(path):
                if stream and not any(part.startswith(HIDDEN_PREFIXES) for part in PurePosixPath(member).parts):
                    yield from _read_stream(f"{name}/{PurePosixPath(member)}", stream)
        else:
            with open_raw(path) as stream:
                yield from _read_stream(name, stream)
    except UnreadableFile as error:
        yield {"file": name, "outcome": BAD_ARCHIVE if is_archive else "unreadable", "title": str(error)}


def _read_stream(name: str, stream: IO[bytes]) -> list[Row]:
    """Parse one PDF or XML file, and return a row for each article, with its passages or why it has none.

    Several articles in one file are named `file#1`, `file#2` and so on.
    """
    path = PurePosixPath(name.lower())
    codec = COMPRESSIONS.get(path.suffix)
    try:
        content = decompress(stream, codec).read(MAX_RECORD_BYTES + 1)
        read = read_pdf if is_pdf(content) else read_xml_articles if is_xml_article(content) else None
        if read is None:
            raise BadRecord("unknown_format" if (path.stem if codec else path.name).endswith(SUFFIXES) else "ignored")
        if len(content) > MAX_RECORD_BYTES:
            raise BadRecord("too_large")
        documents = read(content)
    except (BadRecord, UnreadableFile) as error:
        return [{"file": name, "outcome": str(error) if isinstance(error, BadRecord) else "unreadable"}]
    if len(documents) > 1:
        return [_document_row(f"{name}#{number}", document) for number, document in enumerate(documents, 1)]
    return [_document_row(name, documents[0] if documents else Document([]))]


def _document_row(name: str, document: Document) -> Row:
    """Split a document into passages, and return its row of `TEXT_SCHEMA`."""
    if not (passages := list(split_passages(document.paragraphs, document.authors))):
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
        "passages": passages,
    }
