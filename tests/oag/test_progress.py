"""Progress is shown as bars on a terminal, and as plain lines elsewhere."""

import logging
import os
import pty
import subprocess
import sys
from contextlib import suppress

from oag import progress

SCRIPT = """
import time
from oag.progress import step, track

with step("reading [bold]"):
    for number in track(range(3), "rows", 3):
        print(number)
        time.sleep(0.3)
"""


def test_a_terminal_gets_a_bar_and_piped_output_stays_clean():
    terminal, stderr = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, stderr=stderr, env=variables) as run:
        os.close(stderr)
        screen = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(terminal, 4096):
                screen += chunk
        assert run.stdout.read() == b"0\n1\n2\n"
    os.close(terminal)
    assert b" of 3" in screen
    assert b"reading [bold]" in screen
    assert screen.rindex(b"\x1b[?25h") > screen.rindex(b"\x1b[?25l"), "the cursor is visible again"


def test_a_log_gets_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", -1)
    assert list(progress.track("ab", "rows", 2)) == ["a", "b"]
    assert capsys.readouterr().err.startswith("  rows: 1 of 2, about 0 s left\n")


def test_a_program_can_silence_the_logger(capsys, caplog):
    with caplog.at_level(logging.WARNING, "oag"):
        progress.info("100% hidden")
    progress.info("100% shown")
    assert capsys.readouterr().err == "100% shown\n"
