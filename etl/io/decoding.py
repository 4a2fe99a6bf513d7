"""A user's file as text, in whichever encoding it was saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

import chardet

from oag.errors import InputError
from oag.etl.io.files import HEAD_BYTES, DumpFile
from oag.etl.io.limits import LARGEST_READ_WHOLE, UnreadableFile
from oag.progress import note

ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949")
"""Besides UTF-8: those of Windows for Western and Central European, Cyrillic, Chinese, Japanese and Korean text."""


@dataclass(frozen=True)
class Text:
    """What the beginning of a file says about its text."""

    encoding: str
    head: str

    @classmethod
    def of(cls, file: DumpFile) -> "Text":
        start, encoding = file.first_bytes(), "utf-8-sig"
        if not _is_mostly_utf8(start):
            encoding = chardet.detect(start, include_encodings=ENCODINGS, max_bytes=len(start))["encoding"] or encoding
        return cls(encoding, io.TextIOWrapper(io.BytesIO(start), encoding, "replace", "").read(HEAD_BYTES))

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """In UTF-16, a damaged byte cannot be confined to its record."""
        try:
            yield
        except UnicodeError:
            raise UnreadableFile(f"it is not valid {self.encoding}") from None

    @contextmanager
    def stream(self, file: DumpFile, newline: str | None = None) -> Iterator[TextIO]:
        with self.decoding(), file.text(self.encoding, newline) as stream:
            yield stream

    def whole(self, file: DumpFile) -> str:
        with self.stream(file) as stream:
            text = stream.read(LARGEST_READ_WHOLE + 1)
        if len(text) > LARGEST_READ_WHOLE:
            raise InputError(f"{file.path} is over {LARGEST_READ_WHOLE:,} characters: split it, or save it as CSV")
        return text


def tell_encoding(file: DumpFile, encoding: str) -> None:
    """A Windows encoding is inferred, and from a few characters it may be inferred wrongly."""
    if not encoding.lower().startswith("utf"):
        note(f"  {file.name} is read as {encoding}: if its letters come out wrong, save it as UTF-8")


def is_binary(head: str) -> bool:
    """UTF-16 also looks so until it is decoded. A stray NUL does not count."""
    return head[:1024].count("\0") > 2


def _is_mostly_utf8(start: bytes) -> bool:
    """A few damaged bytes in UTF-8 cost their own records. Another encoding would garble all the others."""
    text = start.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii and not is_binary(text)
