"""Running the command line in this process, on the tests' Spark session."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import oag
from oag.cli.main import main

ONE_SET = ("--set=benchmarks.tasks=paper-topics",)
"""Building every set takes a minute, so only the tests of the builders do it."""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def source_flags(dumps, sources=("mag", "aminer", "dblp")):
    return [f"--{source}={dumps / source}" for source in sources if (dumps / source).is_dir()]


def build(lake, dumps, *flags, until="publish"):
    outcome = cli("run", "--lake", lake, "--until", until, *source_flags(dumps), *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def query(lake, sql, snapshot=None):
    with oag.connect(lake, snapshot) as db:
        return db.execute(sql).fetchall()


def paper_ids(lake, snapshot=None):
    return dict(query(lake, "SELECT source || ':' || source_id, paper_id FROM paper_sources", snapshot))


def author_ids(lake, snapshot=None):
    return dict(query(lake, "SELECT source || ':' || source_id || '#' || position, author_id FROM mentions", snapshot))
