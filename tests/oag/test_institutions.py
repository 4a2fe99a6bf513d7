"""Institutions through whole runs: a month without a registry, and the next with one."""

import json
import re

import pytest

from oag.graph.lake.layout import Lake
from tests.catalogues import lines, openalex_work
from tests.dumps import write_aminer, write_mag
from tests.lakes import build, cli, query
from tests.registries import ror_id, write_ror

pytestmark = pytest.mark.acceptance
AFFILIATIONS = {
    "kalev": "Department of Physics, Kalev University, Tartu, Estonia",
    "kalev again": "Kalev University, Estonia",
    "kalev bare": "Kalev University",
    "kalev shouted": "KALEV UNIVERSITY",
    "kalev abridged": "Kalev Univ, Dept Chem, Tartu, Estonia",
    "kalev translated": "Kalevi Ülikool, Tartu",
    "marine": "Kalev University Brindlewood Marine Laboratory, Tartu, Estonia",
    "botany": "Institute of Botany, Lotus Academy of Sciences, Beijing, China",
    "academy": "Lotus Academy of Sciences",
    "rouen": "CHU, Rouen, France",
    "toulouse": "Service de Cardiologie, CHU, Toulouse, France",
    "hospital north": "St. Swithin's Hospital, Aberdeen, UK",
    "hospital south": "St. Swithin's Hospital, Plymouth, UK",
    "mining": "Isar College of Mining, Munich, Germany",
    "town": "Pinecrest Medical Center, Lebanon, NH",
    "named for a country": "Jordan Valley Polytechnic",
    "wick us": "Wickham Polytechnic, USA",
    "wick jp": "Wickham Polytechnic, Japan",
    "wick": "Wickham Polytechnic",
    "nobody": "Private practice",
    **{f"sony {number}": "Sony" for number in range(100)},
    **{f"sony branch {number}": "Sony, Sydney, Australia" for number in range(4)},
    "sony home": "Sony, Tokyo, Japan",
}


def letters(number):
    return "".join(chr(97 + int(digit)) for digit in f"{number:03d}")


def paper(number, key, org):
    author = {"name": f"Ada Tamm{letters(number)}", "org": org}
    return {"id": key, "title": f"On {letters(number) * 3} and {key}", "year": 2020, "authors": [author]}


@pytest.fixture(scope="module")
def home(spark, tmp_path_factory):
    home = tmp_path_factory.mktemp("institutions")
    write_aminer(
        home / "aminer" / "a.txt", [paper(number, *entry) for number, entry in enumerate(AFFILIATIONS.items())]
    )
    write_mag(
        home / "mag",
        Papers=[{"PaperId": 1, "OriginalTitle": "Tides of the inner gulf", "Year": 2020}],
        PaperAuthorAffiliations=[
            {"PaperId": 1, "AuthorId": 2, "AffiliationId": 3, "AuthorSequenceNumber": 1, "OriginalAuthor": "Bo Li"}
        ],
        Affiliations=[{"AffiliationId": 3, "DisplayName": "Old Gulf School", "GridId": "grid.1.a"}],
    )
    unlisted = {"id": "I7", "display_name": "Tern Works (Peru)", "ror": ror_id(77)}
    (home / "works.json").write_text(
        lines([openalex_work(9, authorships=[{"raw_author_name": "Cy Oja", "institutions": [unlisted]}])])
    )
    flags = [f"--source=openalex={home / 'works.json'}"]
    (home / "bare.log").write_text(build(home / "lake", home, "--snapshot=bare", *flags).err)
    listed = build(home / "lake", home, "--snapshot=listed", f"--source=ror={write_ror(home / 'ror.json')}", *flags)
    (home / "listed.log").write_text(listed.err)
    return home


def institutions(home, snapshot, columns="affiliation_id"):
    """For each paper's key, its author's institutions."""
    rows = query(
        home / "lake",
        f"""SELECT source_id, list([{columns}]::TEXT[] ORDER BY name) FROM paper_sources
        JOIN (SELECT paper_id, unnest(affiliation_ids) AS affiliation_id FROM authorships) USING (paper_id)
        JOIN affiliations USING (affiliation_id) GROUP BY 1""",
        snapshot,
    )
    return {key: list(map(tuple, values)) for key, values in rows}


def test_without_a_registry_names_and_countries_come_from_the_raw_strings(home):
    by_key = institutions(home, "bare", "name, country")
    unchecked = ("botany", "marine", "kalev translated")
    assert {key: first for key, (first, *_) in by_key.items() if key not in unchecked} == {
        **{key: ("Kalev University", "EE") for key in AFFILIATIONS if key.startswith("kalev") and key not in unchecked},
        "academy": ("Lotus Academy of Sciences", "CN"),
        "rouen": ("CHU, Rouen", "FR"),
        "toulouse": ("CHU, Toulouse", "FR"),
        "hospital north": ("St. Swithin's Hospital, Aberdeen", "GB"),
        "hospital south": ("St. Swithin's Hospital, Plymouth", "GB"),
        "mining": ("Isar College of Mining", "DE"),
        "town": ("Pinecrest Medical Center", "US"),
        "named for a country": ("Jordan Valley Polytechnic", None),
        "wick us": ("Wickham Polytechnic (United States)", "US"),
        "wick jp": ("Wickham Polytechnic (Japan)", "JP"),
        "wick": ("Wickham Polytechnic", None),
        **{key: ("Sony", None) for key in AFFILIATIONS if key.startswith("sony")},
        "sony home": ("Sony (Japan)", "JP"),
        "1": ("Old Gulf School", None),
        "W9": ("Tern Works (Peru)", "PE"),
    }


def test_only_a_run_without_a_registry_says_what_one_would_give(home):
    assert [(home / f"{name}.log").read_text().count("--source ror=PATH") for name in ("bare", "listed")] == [1, 0]


def test_a_registry_gives_ids_kinds_and_locations(home):
    by_key = institutions(home, "listed", "name, ror, kind, city, country")
    kalev = [("Kalev University", ror_id(1), "education", "Tartu", "EE")]
    assert [by_key[key] for key in ("kalev", "kalev bare", "kalev translated", "1")] == [kalev] * 4
    assert by_key["mining"] == [("Isartal University of Technology", ror_id(7), "education", "Munich", "DE")]
    assert [ror for _, ror, *_ in by_key["botany"]] == [ror_id(3), ror_id(2)]
    assert by_key["W9"] == [("Tern Works (Peru)", ror_id(77), None, None, "PE")]
    assert by_key["rouen"] == [("CHU, Rouen", None, None, "Rouen", "FR")]


def test_output_is_rolled_up_to_parents(home):
    totals = "SELECT institution, n_papers, fractional FROM institution_totals WHERE kind = 'government'"
    assert query(home / "lake", totals) == [("Lotus Academy of Sciences", 2, 2)]
    ranking = "SELECT institution, n_papers FROM university_output ORDER BY 2 DESC"
    assert query(home / "lake", ranking) == [("Kalev University", 8), ("Isartal University of Technology", 1)]


def test_every_id_survives_the_arrival_of_the_registry(home):
    before, after = (institutions(home, snapshot) for snapshot in ("bare", "listed"))
    for key, ids in before.items():
        resolved = {(str(query(home / "lake", f"SELECT resolve_id({old_id})")[0][0]),) for (old_id,) in ids}
        assert resolved <= set(after[key]), key
    assert after["kalev"] == before["kalev"] != before["kalev translated"]


def run_explain(home, snapshot, *ids):
    return cli("explain", *ids, "--lake", home / "lake", "--snapshot", snapshot).out


def test_explain_says_where_each_value_came_from(home):
    assert re.search(
        r"country +EE +\[read from the address of name:", run_explain(home, "bare", "text:Kalev University")
    )
    assert re.search(rf"ror +{ror_id(77)} +\[stated by openalex:I7", run_explain(home, "bare", "openalex:I7"))
    listed = run_explain(home, "listed", f"ror:{ror_id(1)}")
    assert re.search(rf"country +EE +\[from the registry, ror:{ror_id(1)}", listed)
    assert "(resolved in the registry)" in listed


def test_explain_names_the_rival_in_a_tie(home):
    by_key = institutions(home, "bare")
    [(bare,)], [(american,)], [(japanese,)] = by_key["wick"], by_key["wick us"], by_key["wick jp"]
    rival = f"another candidate fits as well: affiliation {japanese}, Wickham Polytechnic (JP)"
    assert rival in run_explain(home, "bare", bare, american)
    assert rival in run_explain(home, "bare", american)


def test_the_report_shows_what_is_missing(home):
    snapshot = Lake.at(home / "lake").snapshot("listed")
    check = snapshot.manifest["check"]
    assert check["profile"]["institutions"] == {"rows": 127, "filled": {"institution": 126, "country": 20, "ror": 12}}
    assert {row["name"] for row in check["incomplete_institutions"]["country"]} == {
        "Jordan Valley Polytechnic",
        "Sony",
        "Wickham Polytechnic",
    }
    assert "9.4%: 12 of 127" in snapshot.report.read_text()


def test_show_gives_the_parent(home):
    [(part,)] = query(home / "lake", "SELECT affiliation_id FROM find_institution('botany')")
    summary = json.loads(cli("show", part, "--lake", home / "lake", "--format=json").out)
    assert [row["name"] for row in summary["part_of"]] == ["Lotus Academy of Sciences"]


def test_explain_compares_raw_names_and_not_registry_items(home):
    compared = run_explain(home, "listed", f"ror:{ror_id(1)}", f"ror:{ror_id(7)}")
    assert ("same name" in compared, "Not joined: they" in compared) == (False, True)


def test_corrections_override_the_registry_and_a_takedown_passes_no_id_on(spark, tmp_path):
    strings = {
        "stays": "Kalev University, Tartu",
        "leaves": "Kalevi Ülikool",
        "moves": "Kamo University, Japan",
        "receives": "Isartal University of Technology",
        "listed": "Harbor University, Boston, MA",
        "gone": "Wendover Cancer Research Center, Boston, MA",
    }
    papers = [paper(number, *entry) for number, entry in enumerate(strings.items())]
    for number in range(3):
        papers.append(paper(10 + number, f"both {number}", None))
        papers[-1]["authors"][0]["orgs"] = ["Zeddle Clinic, Tartu", strings["stays"]]
    write_aminer(tmp_path / "aminer" / "a.txt", papers)
    build(tmp_path / "lake", tmp_path, "--snapshot=bare")
    (tmp_path / "c.csv").write_text(
        f"""action;kind;left;right
        different;affiliation;text:{strings["leaves"]};text:{strings["stays"]}
        same;affiliation;text:{strings["moves"]};text:{strings["receives"]}
        same;affiliation;text:{strings["listed"]};ror:{ror_id(1)}
        remove;affiliation;text:Zeddle Clinic, Tartu;
        """,
        encoding="utf-8",
    )
    flags = (f"--source=ror={write_ror(tmp_path / 'ror.json')}", f"--corrections={tmp_path / 'c.csv'}")
    build(tmp_path / "lake", tmp_path, "--snapshot=listed", *flags)
    rors = {key: ror for key, [(ror,)] in institutions(tmp_path, "listed", "ror").items()}
    assert [rors[key] for key in strings] == [ror_id(1), None, ror_id(7), ror_id(7), ror_id(1), ror_id(13)]
    with (tmp_path / "c.csv").open("w", encoding="utf-8") as file:
        file.write(f"action;kind;left;right\nremove;affiliation;text:{strings['gone']};\n")
    build(tmp_path / "lake", tmp_path, "--snapshot=later", *flags)
    before = institutions(tmp_path, "bare")
    [(wendover,)], [_, (clinic,)] = before["gone"], before["both 0"]
    fates = f"SELECT new_id, reason FROM redirects WHERE old_id IN ({wendover}, {clinic})"
    assert query(tmp_path / "lake", fates) == [(None, "removed")] * 2


def test_a_registry_alone_is_refused(home, tmp_path):
    outcome = cli("run", "--lake", tmp_path, f"--source=ror={home / 'ror.json'}")
    assert (outcome.status, "add a source of papers" in outcome.err.splitlines()[-1]) == (2, True)
