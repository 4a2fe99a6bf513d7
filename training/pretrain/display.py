"""Show a run's progress from rank 0: as lines, and on a terminal also as a progress bar below them.

A rank's own standard error is the training log. The launcher hands it the user's standard error as a further file.
"""

import logging
import os
import sys
from collections.abc import Generator
from contextlib import redirect_stderr
from typing import TextIO

from oag.progress import track


class Display:
    """Writes to the user's standard error, `stream`. On all ranks but 0, that is None and nothing is written."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def print(self, text: str) -> None:
        """Print one line, from within a loop over `track_steps`."""
        if self._stream:
            # On a terminal, the bar has replaced `sys.stderr` with a file that prints above the bar.
            print(f"  {text}", file=sys.stderr if self._stream.isatty() else self._stream)

    def track_steps(self, steps: range) -> Generator[int, None, None]:
        """Yield the steps, with a progress bar if the stream is a terminal. Closing the generator removes the bar."""
        if not (self._stream and self._stream.isatty()):
            yield from steps  # In a log, `track` would add its own lines to ours.
            return
        # The bar would take its width from the standard streams, and none of those is the terminal.
        os.environ.setdefault("COLUMNS", str(os.get_terminal_size(self._stream.fileno()).columns or 80))
        # The bar is drawn on `sys.stderr`. Keep the libraries' warnings in the training log when that is redirected.
        logging.getLogger("py.warnings").addHandler(logging.StreamHandler(sys.stderr))
        logging.captureWarnings(True)
        with redirect_stderr(self._stream):
            yield from track(steps, f"steps {steps.start + 1:,} to {steps.stop:,}", len(steps))


def erase_bar() -> None:
    """Erase rank 0's bar from the launcher's terminal, and show the cursor. A rank that is killed does neither."""
    if os.isatty(2) and os.environ.get("TERM") != "dumb":
        os.write(2, b"\r\x1b[2K\x1b[?25h")
