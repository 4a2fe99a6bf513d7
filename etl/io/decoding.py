"""Detect the encoding of a user's file, and read the file as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

import chardet

from oag.errors import InputError
from oag.etl.io.files import HEAD_BYTES, DumpFile
from oag.etl.io.limits import MAX_IN_MEMORY_SIZE, UnreadableFile
from oag.progress import info

ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949")
"""The candidates besides UTF-8: UTF-16, and Windows's European, Cyrillic, Chinese, Japanese and Korean code pages."""


@dataclass(frozen=True)
class TextDecoder:
    """The detected encoding of a file, and the beginning of its text decoded with that encoding."""

    encoding: str
    head: str

    @classmethod
    def detect(cls, file: DumpFile) -> "TextDecoder":
        """Detect a file's encoding from its first bytes, preferring UTF-8."""
        start, encoding = file.first_bytes(), "utf-8-sig"
        if not _is_mostly_utf8(start):
            encoding = chardet.detect(start, include_encodings=ENCODINGS, max_bytes=len(start))["encoding"] or encoding
        return cls(encoding, io.TextIOWrapper(io.BytesIO(start), encoding, "replace", "").read(HEAD_BYTES))

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        """Turn a decoding error into `UnreadableFile`. In UTF-16, a damaged byte cannot be confined to one record."""
        try:
            yield
        except UnicodeError:
            raise UnreadableFile(f"it is not valid {self.encoding}") from None

    @contextmanager
    def open_text(self, file: DumpFile, newline: str | None = None) -> Iterator[TextIO]:
        """Open the file, or one chunk of it, as text in the detected encoding."""
        with self.wrap_errors(), file.text(self.encoding, newline) as stream:
            yield stream

    def read_all(self, file: DumpFile) -> str:
        """Return all of the file's text, for a format that cannot be streamed."""
        with self.open_text(file) as stream:
            text = stream.read(MAX_IN_MEMORY_SIZE + 1)
        if len(text) > MAX_IN_MEMORY_SIZE:
            raise InputError(f"{file.path} has over {MAX_IN_MEMORY_SIZE:,} characters: split it, or save it as CSV")
        return text


def warn_of_guessed_encoding(file: DumpFile, encoding: str) -> None:
    """Tell the user when a Windows code page was detected, since a guess from a few characters may be wrong."""
    if not encoding.lower().startswith("utf"):
        info(f"  {file.name} is read as {encoding}: if its characters look wrong, save it as UTF-8")


def is_binary(head: str) -> bool:
    """Return whether the text has more than a stray NUL, as binary data and undecoded UTF-16 do."""
    return head[:1024].count("\0") > 2


def _is_mostly_utf8(start: bytes) -> bool:
    """Return whether at least half of the non-ASCII characters are valid UTF-8.

    Read as UTF-8, a few damaged bytes spoil only their own records. Another encoding would garble all the others.
    """
    text = start.decode(errors="replace")
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= non_ascii and not is_binary(text)
