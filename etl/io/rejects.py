"""Parsing one record of a file, or setting it aside with the reason. This needs no Spark."""

import re
from collections.abc import Callable
from typing import Any

from oag.etl.io.limits import is_too_deep
from oag.etl.normalize.emails import may_hold_email, without_emails, without_escaped_emails
from oag.etl.normalize.values import BadRecord, Entry

RAW_LENGTH = 500
_UNDECODED = re.compile("[\udc80-\udcff]")


def entry(line: int, raw: str, parse: Callable[[], Entry]) -> Entry:
    """The parsed record, or its rejection."""
    try:
        if not raw.isascii() and is_undecoded(raw):
            raise BadRecord("bad_encoding")
        if is_too_deep(raw):
            raise BadRecord("too_deep")
        found = {"line": line, **parse()}
        return _scrubbed(found) if "@" in raw else found
    except BadRecord as reason:
        return rejected(line, raw, str(reason))


def is_undecoded(raw: str) -> bool:
    try:
        raw.encode()  # Quicker than the search, and fails on every surrogate.
    except UnicodeEncodeError:
        return bool(_UNDECODED.search(raw))
    return False


def _scrubbed(value: Any) -> Any:
    """Whichever way a reader came by a value, it keeps no e-mail address."""
    if isinstance(value, dict):
        return {key: _scrubbed(one) for key, one in value.items()}
    if isinstance(value, list):
        return [kept for one in value if (kept := _scrubbed(one)) is not None]
    return without_emails(value).strip() or None if isinstance(value, str) and may_hold_email(value) else value


def rejected(line: int, raw: str, reason: str) -> Entry:
    shown = raw[: 8 * RAW_LENGTH].encode(errors="replace").decode().replace("\0", " ")
    return {"line": line, "outcome": "rejected", "reason": reason, "raw": without_escaped_emails(shown)[:RAW_LENGTH]}
