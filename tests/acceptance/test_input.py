"""Memory at real sizes and limits. Spark's own is capped by `spark.memory`, so Python's is what is measured."""

import gzip
import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from random import Random

import pytest

from tests.containers import pack

pytestmark = [pytest.mark.acceptance, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
RECORDS = 2_500


@cache
def records(count):
    """Generate records of about 4 kB each."""
    random = Random(0)
    words = [random.randbytes(4).hex() for _ in range(5_000)]
    sentences = [" ".join(random.choices(words, k=11)) for _ in range(20_000)]
    papers = (
        {"id": n, "title": f"Paper {n}", "abstract": " ".join(random.choices(sentences, k=40))} for n in range(count)
    )
    return list(map(json.dumps, papers))


def read(path, scratch):
    command = [sys.executable, "-m", "tests.acceptance.reading", path, scratch]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


@pytest.mark.parametrize("container", ["txt", "json", "gz", "bz2", "zst", "zip", "tar", "tar.gz"])
def test_ten_times_the_text_takes_about_the_same_memory(tmp_path, container):
    peaks = []
    for count in (RECORDS, 10 * RECORDS):
        text = (f"[{','.join(records(count))}]" if container == "json" else "\n".join(records(count))).encode()
        if container in ("txt", "json"):
            (path := tmp_path / f"a.{container}").write_bytes(text)
        else:
            path = pack(tmp_path, "a.txt", text, container)
        papers, peak = read(path, tmp_path / "scratch")
        assert papers == count
        peaks.append(peak)
    print(f"{container}: {peaks[0]} MiB, and {peaks[1]} MiB for ten times the text")
    assert peaks[1] < peaks[0] + len(text) / 2**20 / 2


def test_a_line_of_eight_gigabytes_is_refused(tmp_path):
    with (tmp_path / "a.txt").open("w") as file:
        file.write("\n".join(records(RECORDS)[:100]) + "\n")
        file.truncate(8 * 2**30)
    message, peak = read(tmp_path / "a.txt", tmp_path)
    assert "a.txt: cannot be read to its end: the record at line 101 is longer than the limit of 64 MB" in message
    assert peak < 500


def test_eight_gigabytes_of_packed_blank_lines_are_refused(tmp_path):
    first, blanks = "\n".join(records(RECORDS)[:10]).encode(), b"\n" * 2**24
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(first) + gzip.compress(blanks) * 2**9)
    message, peak = read(tmp_path / "a.txt.gz", tmp_path)
    assert "expands past the limit of 500 times" in message
    assert peak < 500
