"""Random papers and people are taken down over three months, in which every source renumbers all its records."""

import csv
import json
import shutil

import pytest

from oag.graph.lake.layout import Lake
from tests.graph.export.copies import tables_after
from tests.graph.export.graphs import exported
from tests.lakes import build, cli, paper_ids, query
from tests.oag.pipeline.takedown_world import VENUES, World, files_with

SEEDS = [pytest.param(seed, marks=pytest.mark.acceptance if seed else pytest.mark.slow) for seed in range(4)]
LENIENT = ("--set=check.max_id_change=1", "--set=ingest.max_reject_share=1", "--set=shards.min_papers=1")


class Months:
    """A lake of three months, in each of which some of the `papers` and `people` are taken down."""

    def __init__(self, home, seed):
        self.home, self.lake, self.world = home, home / "lake", World(seed)
        self.papers = self.world.random.sample(self.world.papers[:30], 3)
        self.people = self.world.random.sample(self.world.people, 3)
        self.logs = []
        ids = self.world.write(home / "m1", 1)
        self.build("m1", f"remove,paper,aminer:p{ids[self.papers[0].word]},", until="shards")
        self.world.write(home / "m2", 2)
        self.build("m2", f"remove,paper,mag:{ids[self.papers[1].word]},", f"remove,author,dblp:{self.people[0]},")
        self.world.write(home / "m3", 3)
        [(paper,)] = query(self.lake, f"SELECT paper_id FROM papers WHERE title = '{self.papers[2].title}'")
        [(author,)] = query(self.lake, f"SELECT author_id FROM authors WHERE name = '{self.people[1]}'")
        mention = (
            f"SELECT source || ':' || source_id || '#' || position FROM mentions WHERE raw_name = '{self.people[2]}'"
        )
        lines = (
            f"remove,paper,{paper},",
            f"remove,venue,text:{VENUES[1]},",
            f"remove,author,{author},",
            f"remove,author,{query(self.lake, mention)[0][0]},",
        )
        self.build("m3", *lines, flags=[f"--source=csv={home}/m3/list.csv"], until="shards")

    def build(self, name, *lines, flags=(), until="publish"):
        (self.home / f"{name}.csv").write_text("\n".join(("action,kind,left,right", *lines)))
        flags = (f"--snapshot={name}", f"--corrections={self.home / name}.csv", *LENIENT, *flags)
        self.logs.append(build(self.lake, self.home / name, *flags, until=until).err)

    @property
    def words(self):
        """The unique words of the removed papers and people, which no file may contain afterwards."""
        return [paper.word for paper in self.papers] + [name.split()[1].lower() for name in self.people]

    def expected(self, month):
        """Return the authors of each title that should remain in a month, once everything is taken down."""
        return {
            paper.title: [name for name in paper.authors if name not in self.people]
            for paper in self.world.papers
            if paper.month <= month and paper not in self.papers
        }


def bylines(lake, snapshot=None):
    names = "coalesce(list(name ORDER BY position) FILTER (name NOTNULL), [])"
    joined = "papers LEFT JOIN authorships USING (paper_id) LEFT JOIN authors USING (author_id)"
    rows = query(lake, f"SELECT title, {names} FROM {joined} GROUP BY paper_id, title", snapshot)
    assert len(rows) == len(dict(rows))
    return dict(rows)


def run_ok(lake, *arguments):
    outcome = cli(*arguments, "--lake", lake)
    assert outcome.status == 0, outcome.err
    return outcome


def remains(lake):
    return {row["may_remain_in"] for row in json.loads(run_ok(lake, "takedowns", "--format=json").out)}


@pytest.fixture(scope="module", params=SEEDS)
def months(spark, tmp_path_factory, request):
    return Months(tmp_path_factory.mktemp("takedowns"), request.param)


@pytest.fixture(scope="module")
def after_gc(months):
    lake = shutil.copytree(months.lake, months.home / "after_gc")
    run_ok(lake, "gc")
    return lake


def test_one_line_takes_down_the_whole_paper_or_person_and_nothing_else(months):
    assert bylines(months.lake) == months.expected(3)
    for part in ("snapshots/m3", "shards/m3", "work/m3"):
        assert files_with(months.lake / part, months.words) == []
    assert files_with(months.lake / "snapshots/m1", months.words[:1]) == []
    assert query(months.lake, "SELECT count(raw) > 0, count(raw) < count(*) FROM rejects") == [(True, True)]


def test_the_run_lists_what_it_removed_and_the_lines_accumulate(months):
    assert f"({months.papers[2].title}); records: aminer 1, csv 1, dblp 1, mag 1" in months.logs[2]
    listed = run_ok(months.lake, "corrections", "--format=csv").out.splitlines()
    assert [row["since"] for row in csv.DictReader(listed)] == ["m1", "m2", "m2", "m3", "m3", "m3", "m3"]


def test_after_gc_no_file_of_the_lake_contains_the_subjects(months, after_gc):
    holding = {"/".join(file.split("/")[:2]) for file in files_with(months.lake, months.words)}
    assert {"snapshots/m1", "snapshots/m2", "shards/m1"} < holding <= remains(months.lake)
    assert files_with(after_gc, months.words) == []
    named = files_with(after_gc, [VENUES[1].lower()])  # A venue's name stays in its line and in the registry.
    assert {file.split("/")[2].partition(".")[0] for file in named} == {"corrections", "manifest", "registry"}
    assert remains(after_gc) == {None}
    assert "purge" not in run_ok(after_gc, "gc").out


def test_purged_snapshots_keep_all_else_and_stay_consistent(months, after_gc):
    run_ok(after_gc, "verify", "--all")
    for month in (1, 2):
        assert bylines(after_gc, f"m{month}") == months.expected(month)
        wrong = """
            SELECT paper_id FROM papers WHERE n_citations != (SELECT count(*) FROM citations WHERE cited_id = paper_id)
            UNION SELECT author_id FROM authors a
            WHERE n_papers != (SELECT count(*) FROM authorships s WHERE s.author_id = a.author_id)
            UNION SELECT author_id FROM mentions ANTI JOIN author_measures USING (author_id)
            UNION SELECT paper_id FROM families ANTI JOIN papers USING (paper_id)
        """
        assert query(after_gc, wrong, f"m{month}") == []
    (gone, *_) = set(paper_ids(months.lake, "m2").values()) - set(paper_ids(after_gc, "m2").values())
    assert query(after_gc, f"SELECT new_id, reason FROM redirects WHERE old_id = {gone}", "m2") == [(None, "removed")]


def test_an_update_removes_the_subjects_from_a_copy_made_before_or_after_gc(months, after_gc, tmp_path):
    expected = tables_after(exported(months.lake, tmp_path / "m3"))
    lakes = {"unpurged": months.lake, "purged": after_gc}
    copies = {name: exported(lake, tmp_path / f"{name}-m1", "--snapshot=m1") for name, lake in lakes.items()}
    updates = {name: exported(lake, tmp_path / name, "--since=m1") for name, lake in lakes.items()}
    for copy, update in (("unpurged", "unpurged"), ("unpurged", "purged"), ("purged", "purged")):
        assert tables_after(copies[copy], updates[update]) == expected
    assert files_with(copies["unpurged"], months.words)
    assert [files_with(update, months.words) for update in updates.values()] == [[], []]

    [(venue,)] = query(months.lake, f"SELECT venue_id FROM venues WHERE name = '{VENUES[1]}'", "m2")
    for lake in lakes.values():
        assert query(lake, f"FROM changes WHERE id = {venue}") == [("venue", venue, "removed", None)]
        assert f"venue,{venue},removed,\n" in run_ok(lake, "diff", "--rows", "--format=csv").out
    back = cli("export", "--lake", months.lake, "--out", tmp_path / "back", "--since=m3", "--snapshot=m2")
    assert (back.status, "run `oag gc` first" in back.err) == (2, True)


def test_a_rollback_does_not_bring_the_subjects_back(months, tmp_path):
    lake = shutil.copytree(months.lake, tmp_path / "lake")
    run_ok(lake, "rollback", "m1")
    assert files_with(lake / "snapshots/m1", months.words) == []
    assert not Lake.at(lake).shards("m1").exists()
    build(lake, months.home / "m2", "--snapshot=again", *LENIENT)
    assert bylines(lake) == months.expected(2)


def test_restore_brings_a_paper_back_after_gc(months, after_gc, tmp_path):
    lake, paper = shutil.copytree(after_gc, tmp_path / "lake"), months.papers[2]
    named = f"SELECT paper_id FROM papers WHERE title ILIKE '{paper.title}'"
    [(paper_id,)] = query(months.lake, named, "m2")
    (tmp_path / "c.csv").write_text(f"action,kind,left,right\nrestore,paper,{paper_id},\n")
    flags = (f"--corrections={tmp_path / 'c.csv'}", f"--source=csv={months.home}/m3/list.csv", *LENIENT)
    build(lake, months.home / "m3", *flags)
    assert len(query(lake, named)) == 1
    assert len(bylines(lake)) == len(months.expected(3)) + 1
