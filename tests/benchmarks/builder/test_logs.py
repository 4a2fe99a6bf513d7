"""Parsing the links and times in a user's log."""

from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from oag.benchmarks.builder.logs import paper_key, write_log
from oag.benchmarks.builder.times import parse_timestamp
from oag.benchmarks.files import RejectCounter
from oag.benchmarks.tasks.recommendation import CLICKS
from oag.errors import InputError


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("https://doi.org/10.9999/AB.1?utm=x", "doi:10.9999/ab.1"),
        ("https://example.org/articles/10.9999/ab.1/full", "doi:10.9999/ab.1"),
        ("https://arxiv.org/pdf/2101.00001v2.pdf", "arxiv:2101.00001"),
        ("https://pubmed.ncbi.nlm.nih.gov/123/?from=x", "pmid:123"),
        ("https://dblp.org/rec/conf/x/Tamm20.bib", "dblp:conf/x/Tamm20"),
        ("conf/x/Tamm20", "dblp:conf/x/Tamm20"),
        ("W123", "openalex:W123"),
        ("MAG:7", "mag:7"),
        ("7", "id:7"),
        ("Treemaps: a survey", None),
    ],
)
def test_links(link, expected):
    assert paper_key(link) == expected


def times(folder, *texts):
    (folder / "log.csv").write_text("user,paper,time\n" + "".join(f"u,1,{text}\n" for text in texts))
    write_log(RejectCounter(), folder / "log.csv", CLICKS, folder / "out")
    return pq.read_table(folder / "out")["time"].to_pylist()


def test_times_of_any_spelling_are_on_one_scale(tmp_path):
    seconds = times(tmp_path, "2001-03-04", "1000000000", "03/04/2020", "13/04/2020", "2020-04-13T10:00Z", "2024")
    assert (seconds, len(set(seconds))) == (sorted(seconds), 6)


def test_the_time_of_day_counts_in_any_spelling(tmp_path):
    texts = "2020-04-13T18:30Z", "2020-04-13 18:30:00 UTC", "2020/04/13 18:30", "13/04/2020 6:30 PM"
    assert times(tmp_path, *texts) == [1586802600] * 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "2020-04-01") for text in ("2020-04", "2020/4", "04/2020", "April 2020", "Apr-20", "2020 Apr")),
        *((text, "2020-01-01") for text in ("2020", "2020.0")),
        ("43934.75", "2020-04-13T18:00"),
        ("2020/04/13 20:30 +0200", "2020-04-13T18:30"),
        ("Mon 13 Apr 2020 13:00:00 GMT-05:30", "2020-04-13T18:30"),
        ("13/Apr/2020:20:30:00 +0200", "2020-04-13T18:30"),
        ("Mon Apr 13 18:30:00 2020", "2020-04-13T18:30"),
        *((f"1586802600{zeros}", "2020-04-13T18:30") for zeros in ("", "000", "000000", "000000000")),
    ],
)
def test_every_part_of_a_time_counts(tmp_path, text, expected):
    assert times(tmp_path, text) == [datetime.fromisoformat(expected).replace(tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("text", ["2020-13", "Autumn 2020", "Q3 2020", "31 Feb 2020", "2020/04/13 25:00"])
def test_a_time_that_cannot_be_parsed_is_not_taken_for_new_year(text):
    with pytest.raises(ValueError, match="is not a date"):
        parse_timestamp(text, None)


def test_dates_that_read_two_ways_are_refused(tmp_path):
    with pytest.raises(InputError, match="may have its day or its month first"):
        times(tmp_path, "03/04/2020", "05/04/2020")
