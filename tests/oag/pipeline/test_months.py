"""Build three months from the rows in `pitfalls.py`: as they are, with corrections, and with most of them lost."""

import shutil

import pytest

from oag.graph.lake.layout import Lake
from oag.graph.schema.metrics import METRIC_TABLES
from oag.graph.schema.tables import TABLES
from oag.pipeline.failures import load_acceptances
from tests.lakes import author_ids, build, cli, paper_ids, query
from tests.oag.pipeline.pitfalls import CONSORTIUM, CORRECTIONS, ORCIDS, write_month

pytestmark = pytest.mark.slow


class Month:
    """One snapshot, with the `paper` id of each record and the `author` id of each mention."""

    def __init__(self, lake, name):
        self.lake, self.name = lake, name
        self.paper, self.author = paper_ids(lake, name), author_ids(lake, name)

    def sql(self, text):
        return query(self.lake, text, self.name)

    def count_papers(self, *records):
        """Return the number of distinct papers that the records were linked into."""
        return len({self.paper[record] for record in records})

    def value(self, column, record):
        return self.sql(f"SELECT {column} FROM papers WHERE paper_id = {self.paper[record]}")[0][0]

    def institution(self, record):
        joined = "authorships JOIN affiliations ON affiliation_id = affiliation_ids[1]"
        return self.sql(f"SELECT affiliation_id, country FROM {joined} WHERE paper_id = {self.paper[record]}")[0]

    def explain(self, *ids):
        outcome = cli("explain", *ids, "--lake", self.lake, "--snapshot", self.name)
        assert outcome.status == 0, outcome.err
        return outcome.out


@pytest.fixture(scope="module")
def home(spark, tmp_path_factory):
    return tmp_path_factory.mktemp("it's a [lake]")


@pytest.fixture(scope="module")
def first(home):
    write_month(home / "dumps", 1)
    build(home / "lake", home / "dumps", "--snapshot=m1")
    return Month(home / "lake", "m1")


@pytest.fixture(scope="module")
def second(home, first):
    write_month(home / "next", 2)
    shutil.copy(home / "next/aminer/a.txt", home / "dumps/aminer/a.txt")
    shutil.copy(home / "next/aminer/a.txt", home / "dumps/aminer/again.txt")
    (home / "fixes.csv").write_text(CORRECTIONS)
    build(home / "lake", home / "dumps", "--snapshot=m2", "--corrections", home / "fixes.csv")
    return Month(home / "lake", "m2")


def test_fifty_editorials_are_fifty_papers(first):
    assert first.count_papers(*(f"aminer:editorial{n}" for n in range(50))) == 50


def test_parts_stay_apart_with_or_without_dois(first):
    assert first.count_papers(*(f"aminer:part{n}" for n in range(1, 5))) == 4


def test_one_word_can_make_another_paper(first):
    assert first.count_papers("aminer:mice", "dblp:rats") == 2


def test_a_record_without_a_doi_does_not_bridge_two_journals(first):
    assert first.count_papers("aminer:journalA", "dblp:journalB") == 2
    assert "different identifiers and venues" in first.explain("aminer:journalA", "dblp:journalB")


def test_chapters_with_the_books_doi_stay_apart_and_the_doi_is_flagged(first):
    assert first.count_papers("aminer:preface", "aminer:chapter") == 2
    assert Lake.at(first.lake).published("m1").manifest["link"]["shared_dois"]["examples"] == ["10.4324/9781315630045"]


def test_a_cut_or_wrong_doi_joins_nothing(first):
    assert first.count_papers("aminer:cutdoi", "mag:19", "aminer:wrongdoi", "mag:190") == 4


def test_a_doi_in_two_spellings_joins(first):
    assert (first.count_papers("aminer:spelt", "mag:20"), first.value("doi", "mag:20")) == (1, "10.1000/kelp_1")


def test_an_official_linking_pair_joins_a_title_and_its_translation(first):
    assert first.count_papers("aminer:paired", "mag:33") == 1


def test_an_erratum_is_its_own_paper_and_names_the_other(first):
    assert first.sql("FROM errata") == [(first.paper["aminer:erratum"], first.paper["aminer:corrected"])]
    assert first.value("kind", "aminer:erratum") == "erratum"


def test_a_preprint_joins_the_family_of_the_first_published_version(first):
    versions = ("dblp:journals/corr/v", "dblp:conf/sort/v", "dblp:journals/alg/v")
    preprint, conference, journal = (first.value("family_id", record) for record in versions)
    assert first.count_papers(*versions) == 3
    assert preprint == conference != journal
    assert first.sql("SELECT n_papers FROM authors WHERE name = 'Ivo Sepp'") == [(2,)]


def test_a_preprint_known_only_by_its_venue_is_in_the_family_until_a_curator_detaches_it(first, second):
    assert first.value("kind", "aminer:early") == "preprint"
    assert first.value("family_id", "aminer:early") == first.value("family_id", "dblp:late")
    assert second.value("family_id", "aminer:early") != second.value("family_id", "dblp:late")


def test_two_names_on_one_paper_that_a_curator_joins_share_one_position(first, second):
    count = "SELECT count(*) FROM authorships WHERE paper_id = {}"
    assert [month.sql(count.format(month.paper["dblp:wed"])) for month in (first, second)] == [[(3,)], [(2,)]]


def test_two_chinese_titles_are_two_papers(first):
    assert first.count_papers("aminer:chinese1", "aminer:chinese2") == 2


def test_one_id_in_two_sources_is_two_records(first):
    assert first.count_papers("aminer:11288", "mag:11288") == 2


def test_a_title_with_a_prefix_matches_the_plain_title(first):
    assert first.count_papers("aminer:brief", "dblp:brief") == 1


def test_a_common_name_alone_joins_nobody(first):
    assert first.author["aminer:wang1#1"] != first.author["aminer:wang2#1"]
    assert "only a common name" in first.explain("aminer:wang1#1", "aminer:wang2#1")


def test_dblp_numbers_separate_people_and_aliases_join_them(first):
    assert first.author["dblp:guo1#1"] == first.author["dblp:guo3#1"] != first.author["dblp:guo2#1"]
    assert first.author["dblp:alias1#1"] == first.author["dblp:alias2#1"]


def test_two_orcids_are_two_people_until_a_curator_says_otherwise(first, second):
    assert first.author["dblp:orcid1#1"] != first.author["dblp:orcid2#1"]
    person = second.author["dblp:orcid1#1"]
    assert second.sql("SELECT source_id, author_id FROM author_sources WHERE source = 'orcid' ORDER BY 1") == [
        (orcid, person) for orcid in ORCIDS
    ]


def test_a_byline_cut_at_100_joins_the_whole_one(first):
    assert first.count_papers("aminer:consortium", "mag:27") == 1
    byline = f"FROM authorships JOIN authors USING (author_id) WHERE paper_id = {first.paper['mag:27']}"
    assert [name for (name,) in first.sql(f"SELECT name {byline} ORDER BY position")] == CONSORTIUM


def test_a_byline_out_of_order_is_aligned(first):
    assert first.author["aminer:cited#1"] == first.author["mag:31#2"]


def test_editions_and_abbreviations_are_one_venue_and_a_workshop_is_not(first):
    keys = ("meeting", "meeting2", "workshop", "full", "short")
    venue = {key: first.value("venue_id", f"aminer:{key}") for key in keys}
    assert venue["meeting"] == venue["meeting2"] != venue["workshop"]
    assert venue["full"] == venue["short"]


def test_under_one_dblp_key_a_renamed_conference_is_one_venue_and_its_workshop_another(first):
    main, workshop, renamed = (first.value("venue_id", f"dblp:conf/knit/{n}") for n in (1, 2, 3))
    assert main == renamed != workshop


def test_a_word_added_to_a_title_makes_another_paper(first):
    assert first.count_papers("aminer:added1", "aminer:added2") == 2


def test_a_misspelt_or_reordered_name_finds_its_person(first):
    assert first.author["aminer:slip1#1"] == first.author["aminer:slip3#1"] == first.author["aminer:slip4#1"]


def test_spellings_are_one_institution_and_a_campus_is_not_another(first):
    assert first.institution("aminer:davis") == first.institution("aminer:davis2") != first.institution("aminer:irvine")
    assert first.institution("aminer:tartu") == first.institution("aminer:tartu2")
    assert [first.institution(f"aminer:{key}")[1] for key in ("davis", "tartu")] == ["US", "EE"]


def test_corrections_apply_to_venues_and_institutions(second):
    assert second.value("venue_id", "aminer:moss1") == second.value("venue_id", "aminer:moss2")
    assert second.institution("aminer:tartu") != second.institution("aminer:tartu2")


def test_a_merge_redirects_and_rewrites_edges(first, second):
    merged = second.paper["aminer:mergeA"]
    (retired,) = {first.paper["aminer:mergeA"], first.paper["aminer:mergeB"]} - {merged}
    assert second.sql(f"SELECT new_id, reason FROM redirects WHERE old_id = {retired}") == [(merged, "merged")]
    assert second.sql(f"FROM citations WHERE {merged} IN (citing_id, cited_id)") == [
        (second.paper["aminer:citing"], merged)
    ]
    assert f"{retired} was merged into {merged}" in second.explain(retired)


def test_after_a_split_each_citation_follows_its_record(first, second):
    assert (first.count_papers("mag:31", "aminer:cited"), first.value("n_citations", "mag:31")) == (1, 2)
    for citing, cited in (("mag:32", "mag:31"), ("aminer:citing", "aminer:cited")):
        assert second.sql(f"SELECT citing_id FROM citations WHERE cited_id = {second.paper[cited]}") == [
            (second.paper[citing],)
        ]
    assert "line 3 of the corrections" in second.explain("mag:31", "aminer:cited")


def test_a_missing_record_leaves_a_redirect_to_null(first, second):
    for record, reason in (("aminer:vanishing", "deleted"), ("aminer:secret", "removed")):
        assert second.sql(f"SELECT new_id, reason FROM redirects WHERE old_id = {first.paper[record]}") == [
            (None, reason)
        ]


def test_changes_names_what_happened_to_each_paper(first, second):
    changes = dict(second.sql("SELECT id, change FROM changes"))
    records = ("aminer:vanishing", "aminer:secret", "mag:31", "aminer:editorial1")
    assert [changes.get(first.paper[record]) for record in records] == ["removed", "removed", "split", None]
    assert {changes[first.paper[record]] for record in ("aminer:mergeA", "aminer:mergeB")} == {"merged", "edited"}
    assert first.sql("FROM changes") == []


def test_a_removed_record_is_in_no_table(second):
    for table in TABLES | METRIC_TABLES:
        assert second.sql(f"FROM {table} t WHERE regexp_matches(t::VARCHAR, 'secret|take down|Skjult')") == []


def test_a_file_delivered_twice_changes_no_paper(first, second):
    untouched = "FROM papers WHERE title SIMILAR TO '(Editorial|Sandpile|Kelp|Sorting|基于).*' ORDER BY paper_id"
    assert len(first.sql(untouched)) == 59
    assert second.sql(untouched) == first.sql(untouched)


def test_explain_names_the_origin_of_each_value_and_the_evidence(first):
    assert "10.1000/kelp_1  [mag:20]" in first.explain(first.paper["mag:20"])
    both = first.explain("mag:20", "aminer:spelt")
    assert "same identifier" in both
    assert "Joined" in both
    for other in (
        first.author["dblp:guo1#1"],
        first.value("venue_id", "aminer:full"),
        first.institution("aminer:tartu")[0],
    ):
        assert "Links, the weakest first" in first.explain(other)
    assert "University of Tartu" in first.explain("text:Institute of Physics, University of Tartu, Estonia")
    assert "DBLP numbers them" in first.explain(first.author["dblp:guo1#1"], first.author["dblp:guo2#1"])


@pytest.mark.parametrize(
    ("line", "message"),
    [("remove,paper,aminer:nosuch,", "line 2: no paper in the dumps matches aminer:nosuch"),
     ("same,author,mag:31#1,mag:31#9", "line 2: no author matches mag:31#9")],
)  # fmt: skip
def test_an_unknown_id_in_the_corrections_is_named(home, second, line, message):
    (home / "wrong.csv").write_text(f"action,kind,left,right\n{line}\n")
    sources = (f"--aminer={home}/dumps/aminer", f"--mag={home}/dumps/mag")
    outcome = cli("run", "--lake", second.lake, *sources, "--corrections", home / "wrong.csv")
    assert (outcome.status, Lake.at(second.lake).current()) == (2, "m2")
    assert message in outcome.err


def test_a_mass_loss_is_refused_and_earlier_corrections_still_hold(home, second):
    outcome = cli("run", "--lake", second.lake, "--snapshot=m3", f"--dblp={home}/dumps/dblp")
    assert outcome.status == 3
    assert "check.max_loss" in outcome.err
    refused = Lake.at(second.lake).snapshot("m3")
    assert (Lake.at(second.lake).current(), refused.manifest, refused.database.exists()) == ("m2", None, False)
    assert cli("stage", "publish", "--lake", second.lake).status == 2
    assert "<h1>Refused: snapshot m3" in refused.report.read_text()
    assert "loss.records.aminer: expected" in cli("status", "--lake", second.lake).out
    assert cli("diff", "m2", "m3", "--lake", second.lake).status == 0

    accept = ("--reason=<b>a trial</b>", "--lake", second.lake)
    assert "the gates that failed are loss.records.aminer," in cli("accept", "links.mag", *accept).err
    assert "still refused by loss.records, loss.papers" in cli("accept", "loss.records.aminer", *accept).err
    outcome = cli("run", "--lake", second.lake, "--until=publish")
    assert (outcome.status, "loss.records.aminer" in outcome.err) == (3, False)
    assert load_acceptances(Lake.at(second.lake), "m3", "other inputs", "m2") == {}
    assert cli("run", "--lake", second.lake, "--until=publish", "--set=check.max_loss=0.9").status == 0
    assert refused.manifest["check"]["accepted"]["loss.records.aminer"]["reason"] == "<b>a trial</b>"
    assert "&lt;b&gt;a trial" in refused.report.read_text()
    third = Month(second.lake, "m3")
    assert third.author["dblp:orcid1#1"] == third.author["dblp:orcid2#1"] == second.author["dblp:orcid1#1"]
