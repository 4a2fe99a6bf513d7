from functools import cache
from pathlib import Path

import pytest

from oag.cli.main import build_parser
from oag.fetch.client import Client
from tests.lakes import cli
from tests.oag.fetch.publishers import address_flags
from tests.oag.fetch.server import serving

one_parser = cache(build_parser)
"""Building the parser for every command would double the time of these tests."""


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENALEX_API_KEY", raising=False)
    with serving() as site:
        yield site


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have waited each time. No test sleeps."""
    waits = []
    monkeypatch.setattr(Client, "wait", lambda _, seconds: waits.append(seconds))
    return waits


@pytest.fixture
def landing(tmp_path):
    return tmp_path / "landing"


@pytest.fixture
def fetch(site, landing, monkeypatch):
    """Run `oag fetch` against the test server, and return its outcome."""
    monkeypatch.setattr("oag.cli.main.build_parser", one_parser)
    return lambda *arguments: cli("fetch", *address_flags(site), f"--landing={landing}", *arguments)


@pytest.fixture
def deliver(fetch):
    """Run an `oag fetch` that must succeed, and return the new delivery or None."""

    def deliver(*arguments):
        outcome = fetch(*arguments)
        assert outcome.status == 0, outcome.err
        return Path(outcome.out.strip()) if outcome.out else None

    return deliver


@pytest.fixture
def refusal(fetch, landing):
    """Run an `oag fetch` that must end with this status and deliver nothing, and return its one-line message."""

    def refusal(status, *arguments):
        before = sorted(landing.glob("*/[!.]*"))
        outcome = fetch(*arguments)
        assert (outcome.status, outcome.out, sorted(landing.glob("*/[!.]*"))) == (status, "", before), outcome.err
        assert outcome.err.splitlines()[-1].startswith("oag: ")
        return outcome.err.splitlines()[-1]

    return refusal
