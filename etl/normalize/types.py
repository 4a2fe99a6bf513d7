"""The result type and the exception that all parsers of records share."""

from typing import Any

Entry = dict[str, Any]
"""A parsed record or a part of one, by field name."""


class BadRecord(Exception):
    """Raised to reject a record. The message is the reason that goes into `rejects`, such as `missing_id`."""
