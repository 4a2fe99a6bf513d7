"""Gates and ids through whole runs: a bad first build, a new source, and a rollback."""

import json
import re
import shutil
from random import Random

import pytest

from oag.graph.lake.layout import Lake
from tests.dumps import dblp_record, write_aminer, write_dblp
from tests.lakes import author_ids, build, cli, paper_ids, query, source_flags

pytestmark = pytest.mark.acceptance
SIZE = 80


def write_dumps(folder, size=SIZE, wrong_dois=False):
    random = Random(0)

    def words(count):
        return " ".join("".join(random.choices("bdgklmnprstaeiou", k=9)).title() for _ in range(count))

    papers = [(words(5), [words(2), words(2)], f"{words(2)} Letters", f"{words(1)} University") for _ in range(size)]
    aminer = [
        {"id": f"a{n}", "title": title, "authors": [{"name": name, "org": org} for name in names], "year": 2015}
        | {"venue": venue, "doi": f"10.1000/{(n + wrong_dois) % size}"}
        for n, (title, names, venue, org) in enumerate(papers)
    ]
    write_aminer(folder / "aminer" / "a.txt", aminer)
    dblp = [
        dblp_record(f"d{n}", authors=names, title=title, year=2015, ee=f"https://doi.org/10.1000/{n}")
        for n, (title, names, *_) in enumerate(papers)
    ]
    write_dblp(folder / "dblp" / "dblp.xml", dblp)
    return folder


def failed_gates(lake, dumps, *flags):
    outcome = cli("run", "--lake", lake, "--until=publish", *source_flags(dumps), *flags)
    assert outcome.status == 3, outcome.err
    return set(re.findall(r"oag accept (.*) --lake", outcome.err)[0].split())


@pytest.fixture(scope="module")
def built(spark, tmp_path_factory):
    home = tmp_path_factory.mktemp("gating")
    build(home / "lake", write_dumps(home / "may"), "--snapshot=may")
    return home / "lake"


@pytest.fixture
def lake(built, tmp_path):
    return shutil.copytree(built, tmp_path / "lake")


def test_a_first_snapshot_with_wrong_dois_is_refused_until_that_is_accepted(spark, tmp_path):
    lake, dumps = tmp_path / "lake", write_dumps(tmp_path, wrong_dois=True)
    assert {"audit.precision", "audit.recall"} <= (gates := failed_gates(lake, dumps))
    assert cli("accept", *gates, "--lake", lake, "--reason=a trial").status == 0
    build(lake, dumps)


def test_a_list_of_one_row_does_not_switch_off_the_audit(lake, tmp_path):
    (tmp_path / "mine.csv").write_text("title,year\nOtters of the lower river,2015\n")
    flags = ("--snapshot=june", f"--source=csv={tmp_path / 'mine.csv'}")
    assert {"audit.precision", "audit.recall"} <= failed_gates(lake, write_dumps(tmp_path, wrong_dois=True), *flags)
    assert json.loads((lake / "work/june/link.json").read_text())["result"]["earlier_audit"]["dois"] == SIZE


def test_the_ids_of_a_withdrawn_snapshot_resolve_to_live_ones_or_to_null(lake, tmp_path):
    def ids(snapshot):
        named = [f"SELECT name, {kind}_id FROM {kind}s" for kind in ("venue", "affiliation")]
        by_name = dict(query(lake, " UNION ".join(named), snapshot))
        return paper_ids(lake, snapshot) | author_ids(lake, snapshot) | by_name

    def resolved(stored):
        live = dict(query(lake, f"SELECT id, resolve_id(id) FROM unnest({list(stored.values())}) t(id)"))
        return {name: live[number] for name, number in stored.items()}

    build(lake, write_dumps(tmp_path / "june", SIZE + 4), "--snapshot=june")
    june = ids("june")
    assert cli("rollback", "--lake", lake).status == 0
    assert resolved(june) == dict.fromkeys(june) | ids("may")
    build(lake, write_dumps(tmp_path / "july", SIZE + 2), "--snapshot=july")
    assert resolved(june) == dict.fromkeys(june) | ids("july")
    assert Lake.at(lake).published().manifest["merge"]["ids"]["paper"]["merged"] == 0
