"""Parse one record, or reject it with a reason. No e-mail address is left in either result.

This module does not import Spark.
"""

import re
from collections.abc import Callable
from typing import Any

from oag.etl.io.limits import is_too_deep
from oag.etl.normalize.emails import may_contain_email, remove_emails, remove_escaped_emails
from oag.etl.normalize.types import BadRecord, Entry

MAX_RAW_LENGTH = 500
"""How much of a rejected record's text is kept."""
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def parse_or_reject(line: int, raw: str, parse: Callable[[], Entry]) -> Entry:
    """Return the dict from `parse` with `line` added and e-mail addresses removed, or else a row for `rejects`.

    The record `raw` is rejected if it is badly encoded or nested too deeply, or if `parse` raises `BadRecord`.
    """
    try:
        if not raw.isascii() and has_invalid_bytes(raw):
            raise BadRecord("bad_encoding")
        if is_too_deep(raw):
            raise BadRecord("too_deep")
        parsed = {"line": line, **parse()}
        return _scrub_emails(parsed) if "@" in raw else parsed
    except BadRecord as reason:
        return rejected_entry(line, raw, str(reason))


def has_invalid_bytes(raw: str) -> bool:
    """Return whether the text contains bytes that could not be decoded, which `DumpFile.text` turns into surrogates."""
    try:
        raw.encode()  # Faster than the search, and fails on any surrogate.
    except UnicodeEncodeError:
        return bool(_ESCAPED_BYTE.search(raw))
    return False


def _scrub_emails(value: Any) -> Any:
    """Remove e-mail addresses from every string in a nested value, in case a parser did not clean one."""
    if isinstance(value, dict):
        return {key: _scrub_emails(item) for key, item in value.items()}
    if isinstance(value, list):
        return [kept for item in value if (kept := _scrub_emails(item)) is not None]
    return (remove_emails(value).strip() or None) if isinstance(value, str) and may_contain_email(value) else value


def rejected_entry(line: int, raw: str, reason: str) -> Entry:
    """Return the row that reports a rejected record: its line, the reason, and its first text without e-mails."""
    # Keep extra text until the addresses are removed, so that truncation does not hide one.
    excerpt = raw[: 8 * MAX_RAW_LENGTH].encode(errors="replace").decode().replace("\0", " ")
    excerpt = remove_escaped_emails(excerpt)[:MAX_RAW_LENGTH]
    return {"line": line, "outcome": "rejected", "reason": reason, "raw": excerpt}
