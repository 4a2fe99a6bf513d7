from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from oag.benchmarks.files import Account
from oag.benchmarks.tasks.common.logs import handle, write_log
from oag.benchmarks.tasks.common.times import seconds
from oag.benchmarks.tasks.recommendation import CLICKS
from oag.errors import InputError


@pytest.mark.parametrize(
    ("link", "meant"),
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
def test_links(link, meant):
    assert handle(link) == meant


def times(folder, *written):
    (folder / "log.csv").write_text("user,paper,time\n" + "".join(f"u,1,{one}\n" for one in written))
    write_log(Account(), folder / "log.csv", CLICKS, folder / "out")
    return pq.read_table(folder / "out")["time"].to_pylist()


def test_times_of_any_spelling_are_on_one_scale(tmp_path):
    found = times(tmp_path, "2001-03-04", "1000000000", "03/04/2020", "13/04/2020", "2020-04-13T10:00Z", "2024")
    assert (found, len(set(found))) == (sorted(found), 6)


def test_the_time_of_day_counts_in_any_spelling(tmp_path):
    written = "2020-04-13T18:30Z", "2020-04-13 18:30:00 UTC", "2020/04/13 18:30", "13/04/2020 6:30 PM"
    assert times(tmp_path, *written) == [1586802600] * 4


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((one, "2020-04-01") for one in ("2020-04", "2020/4", "04/2020", "April 2020", "Apr-20", "2020 Apr")),
        *((one, "2020-01-01") for one in ("2020", "2020.0")),
        ("43934.75", "2020-04-13T18:00"),
        ("2020/04/13 20:30 +0200", "2020-04-13T18:30"),
        ("Mon 13 Apr 2020 13:00:00 GMT-05:30", "2020-04-13T18:30"),
        ("13/Apr/2020:20:30:00 +0200", "2020-04-13T18:30"),
        ("Mon Apr 13 18:30:00 2020", "2020-04-13T18:30"),
        *((f"1586802600{noughts}", "2020-04-13T18:30") for noughts in ("", "000", "000000", "000000000")),
    ],
)
def test_every_part_of_a_time_counts(tmp_path, written, meant):
    assert times(tmp_path, written) == [datetime.fromisoformat(meant).replace(tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("written", ["2020-13", "Autumn 2020", "Q3 2020", "31 Feb 2020", "2020/04/13 25:00"])
def test_a_time_that_cannot_be_placed_is_not_taken_for_new_year(written):
    with pytest.raises(ValueError, match="is not a date"):
        seconds(written, None)


def test_dates_that_read_two_ways_are_refused(tmp_path):
    with pytest.raises(InputError, match="may have its day or its month first"):
        times(tmp_path, "03/04/2020", "05/04/2020")
