"""Rank 0's progress: a bar on a terminal, and only lines in a log."""

import io
import os
import pty
import subprocess
import sys

from oag import progress
from oag.training.pretrain.display import Display

RANK = """
import os, sys, time, warnings
from oag.training.pretrain.display import Display

display = Display(os.fdopen(int(sys.argv[1]), "w", buffering=1))
for step in display.track_steps(range(8, 11)):
    display.print(f"line of step {step}")
    warnings.warn("a library's warning")
    time.sleep(0.4)
"""


def test_a_terminal_gets_a_bar_and_the_lines_and_the_log_gets_the_warnings():
    screen, terminal = pty.openpty()
    command, env = [sys.executable, "-c", RANK, str(terminal)], os.environ | {"TERM": "xterm"}
    log = subprocess.run(command, env=env, pass_fds=[terminal], capture_output=True, text=True, check=True).stderr
    os.write(terminal, b"END")
    output = b""
    while not output.endswith(b"END"):
        output += os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert all(text in output for text in (b"steps 9 to 11", b"2 of 3", b"line of step 10"))
    assert "a library's warning" in log
    assert b"warning" not in output


def test_a_log_gets_only_the_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    display = Display(log := io.StringIO())
    for step in display.track_steps(range(2)):
        display.print(f"step {step}")
    assert (log.getvalue(), capsys.readouterr().err) == ("  step 0\n  step 1\n", "")
