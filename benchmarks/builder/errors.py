"""The exceptions with which a builder declines to build its set. The task is then skipped, and the run goes on."""


class Unsupported(Exception):
    """The snapshot lacks the data for this task. The message gives the reason."""


class MissingInput(Unsupported):
    """A file that the task needs is not available in this run. A set that was built earlier with the file is kept."""
