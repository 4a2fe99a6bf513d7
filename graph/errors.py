"""Failures that are reported as a message and an exit status, without a traceback."""


class OagError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(OagError):
    """The command, a setting or an input file is wrong, and the user can put it right."""

    exit_status = 2


class GateRefusal(OagError):
    """The snapshot was built but failed its checks, so it was not published."""

    exit_status = 3
