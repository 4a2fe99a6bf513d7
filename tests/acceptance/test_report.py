"""The report in headless Chromium, which can resolve no name."""

import re
import shutil
import subprocess
from html import escape

import pytest

from oag.errors import GateRefusal
from oag.graph.lake.layout import Lake, Snapshot
from oag.quality.settings import CheckSettings
from oag.quality.stage import check_snapshot
from tests.acceptance.browser import FLAGS, chromium_path
from tests.quality.test_stage import rewrite

pytestmark = pytest.mark.acceptance
MARKUP = '</td><script>document.title="run"</script><img src=x onerror=alert(1)><b>bold</b> & co'
SECTIONS = ["Record", "Overlap", "Papers", "Fill", "Institutions", "Link", "Changes", "Time", "Gates", "Clusters"]


def rendered(file, profile):
    flags = ["--headless", *FLAGS, "--enable-logging=stderr", "--dump-dom", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium_path(), *flags, f"--user-data-dir={profile}", file.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)


@pytest.mark.parametrize("verdict", ["Passed", "Refused"])
def test_the_report_stands_alone_and_markup_stays_text(upgraded, tmp_path, verdict):
    lake = Lake.at(upgraded / "lake")
    snapshot = Snapshot(shutil.copytree(lake.published().path, tmp_path / "june"))
    year = {"year": 9999} if verdict == "Refused" else {}
    rewrite(snapshot, "papers", lambda rows: [row | {"title": MARKUP} | year for row in rows])
    try:
        check_snapshot(snapshot, lake.snapshot("may"), snapshot.manifest, CheckSettings(), tmp_path / "scratch")
    except GateRefusal:
        assert verdict == "Refused"
    shown = rendered(shutil.copy(snapshot.report, tmp_path / "alone.html"), tmp_path / "profile")
    page = shown.stdout
    assert re.search(f"<title>{verdict}: snapshot june</title>.*<body><header[^>]*>\\s*<h1>{verdict}", page, re.DOTALL)
    assert escape(MARKUP, quote=False) in page
    assert not re.search(r"<(script|img|link|iframe)|url\(|href=\"[^#]|<b>bold", page)
    assert "CONSOLE" not in shown.stderr
    sections = re.split("<h2[^>]*>", page)[1:]
    assert [section[: len(name)] for section, name in zip(sections, SECTIONS, strict=True)] == SECTIONS
    assert all('<rect class="c0"' in section for section in sections[:8])
