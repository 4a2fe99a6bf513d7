"""Errors that end a request with a status other than 400, which is that of any other `InputError`."""

from oag.errors import InputError


class NotFound(InputError):
    """The address names nothing."""


class Gone(InputError):
    """The address names an entity that was taken down, or whose records have left the dumps."""


class Moved(Exception):
    """The address has an entity's old id, or the wrong kind for its id."""

    def __init__(self, kind: str, entity_id: int) -> None:
        self.kind, self.entity_id = kind, entity_id
