"""Parsing corrections files, and accumulating their lines across snapshots."""

import unicodedata

import pytest

from oag.errors import InputError
from oag.etl.corrections.in_force import corrections_in_force
from oag.etl.corrections.pairs import expand_to_members
from oag.etl.corrections.reading import parse_corrections
from oag.etl.corrections.stored import inherited_corrections, load_corrections, save_corrections
from oag.graph.lake.layout import Lake, Snapshot
from tests.small_world import AUTHOR

HEADER = "action,kind,left,right\n"
CLEAN = (
    HEADER
    + 'same,author,mag:1#2,dblp:Jörg Müller 0001\ndifferent,venue,"text:Graphs, etc.",mag:5\nremove,paper,aminer:x,\n'
)


def read(tmp_path, text, earlier=(), snapshots=(), encoding="utf-8"):
    (tmp_path / "c.csv").write_bytes(text.encode(encoding))
    return corrections_in_force(tmp_path / "c.csv", earlier, snapshots)


def stored(tmp_path, lines):
    save_corrections(tmp_path / "parent", lines)
    return inherited_corrections(Snapshot(tmp_path / "parent"))


def actions(lines):
    return [(line.action, line.new) for line in lines]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (unicodedata.normalize("NFD", CLEAN), "utf-8"),
        (CLEAN.replace(",", ";").replace("Graphs;", "Graphs,"), "cp1252"),
        (CLEAN.replace(",", "\t").replace("Graphs\t", "Graphs,"), "utf-16"),
        (
            "Ours\n\n" + CLEAN.replace(HEADER, "Action, Kind, Left, Right\n,,,\n").replace("same", "SAME"),
            "utf-8",
        ),
    ],
)
def test_any_encoding_separator_or_title_gives_the_same_corrections(tmp_path, text, encoding):
    assert list(map(str, read(tmp_path, text, encoding=encoding))) == list(map(str, read(tmp_path, CLEAN)))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("merge,paper,mag:1,mag:2", "line 2: the action is 'merge'"),
        ("same,paper,mag:1,", "line 2: `right` is empty"),
        ("same,paper,mag:1#1,mag:2", "line 2: `left` is 'mag:1#1'"),
        (
            "same,paper,mag:1,mag:2\nsame,paper,mag:2,mag:3\ndifferent,paper,mag:3,mag:1",
            "line 4: .* lines 2, 3 make them the same",
        ),
        ("drop,paper,mag:1,\nsame,paper,mag:1,mag:2", "line 3: .* dropped by line 2"),
        ("remove,paper,mag:1,\nrestore,paper,mag:1,", "line 3: this undoes line 2"),
        ("set,paper,mag:1,2015", "line 2: `right` is '2015', and must be COLUMN=VALUE"),
        ("set,paper,mag:1,n_citations=5", "line 2: the column is 'n_citations', and must be one of title"),
        ("set,paper,mag:1,year=15", "line 2: year is '15', and must be a whole number from 1000"),
        ("set,affiliation,mag:1,country=ZZ", "line 2: country is 'ZZ'"),
        ("set,venue,mag:1,name=", "line 2: name cannot be empty"),
        ("split,paper,mag:1,mag:2", "line 2: `split` takes the paper_id in `left`"),
        ("drop,paper,17,", "line 2: `drop` takes one source's id"),
        ("remove,paper,17,", "line 2: a lake without a snapshot has no paper 17"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, HEADER + lines)


def test_all_bad_lines_are_reported_at_once(tmp_path, small_lake):
    lines = "merge,paper,mag:1,mag:2\nsame,paper,mag:1,mag:2\nsame,thing,a:1,a:2\nremove,paper,mag:0,\nremove,author,1,"
    with pytest.raises(InputError, match="have 4 mistakes") as refusal:
        read(tmp_path, HEADER + lines, snapshots=[Lake.at(small_lake).published()])
    assert [number for number in range(2, 7) if f"line {number}:" in str(refusal.value)] == [2, 4, 5, 6]


def test_lines_accumulate_until_a_line_ends_them(tmp_path):
    earlier = stored(tmp_path, read(tmp_path, CLEAN))
    old = [("same", False), ("different", False), ("remove", False)]
    assert actions(corrections_in_force(None, earlier, [])) == actions(read(tmp_path, CLEAN, earlier)) == old
    assert actions(read(tmp_path, HEADER + "drop,paper,mag:9,", earlier)) == [*old, ("drop", True)]
    endings = "restore,paper,aminer:x,\nrevoke,author,dblp:Jörg Müller 0001,mag:1#2\nsame,venue,mag:5,text:GRAPHS etc"
    assert actions(read(tmp_path, HEADER + endings, earlier)) == [("same", True)]


def test_stored_lines_are_read_from_the_csv_alone_and_survive_damage_to_it(tmp_path):
    lines, parent = stored(tmp_path, read(tmp_path, CLEAN)), Snapshot(tmp_path / "parent")
    (parent.path / "corrections.csv").write_text("damaged")
    assert inherited_corrections(parent) == lines
    (parent.path / "corrections.json").unlink()
    (parent.path / "corrections.csv").write_text(CLEAN)
    assert inherited_corrections(parent) == lines


def test_a_takedown_becomes_a_drop_with_a_file_that_may_be_given_again(tmp_path):
    earlier = stored(tmp_path, read(tmp_path, HEADER + "remove,paper,mag:1,"))
    text = HEADER + "restore,paper,mag:1,\ndrop,paper,mag:1,"
    assert actions(lines := read(tmp_path, text, earlier)) == [("drop", True)]
    assert actions(read(tmp_path, text, stored(tmp_path, lines))) == [("drop", False)]


def test_a_new_line_may_not_contradict_earlier_ones(tmp_path):
    earlier = stored(tmp_path, read(tmp_path, HEADER + "same,paper,mag:1,mag:2\ndifferent,paper,mag:1,mag:3"))
    with pytest.raises(InputError, match=r"line 2: .* the earlier `same paper mag:1 mag:2` .* `revoke`"):
        read(tmp_path, HEADER + "same,paper,mag:2,mag:3", earlier)


def test_a_graph_id_stands_for_the_members_it_had_when_the_line_was_given(tmp_path, small_lake):
    text, parent = HEADER + f"same,paper,1,2\ndifferent,author,{AUTHOR},mag:3#1", Lake.at(small_lake).published()
    earlier = stored(tmp_path, read(tmp_path, text, snapshots=[parent]))
    papers, authors = read(tmp_path, text, earlier)
    assert [str(pair) for pair in expand_to_members(papers)] == ["same paper mag:1 mag:2"]
    assert {pair.left.position for pair in expand_to_members(authors)} == {1}
    _, reversal = read(tmp_path, HEADER + "different,paper,2,1", earlier)
    assert [str(pair) for pair in expand_to_members(reversal)] == ["different paper mag:1 mag:2"]


def test_a_removed_persons_name_is_not_stored(tmp_path):
    text = CLEAN + "remove,author,dblp:Jörg Müller 0001,\n"
    earlier = stored(tmp_path, read(tmp_path, text))
    assert not [file for file in (tmp_path / "parent").iterdir() if "Müller" in file.read_text()]
    assert not any(line.new for line in read(tmp_path, text, earlier))
    assert len(read(tmp_path, HEADER + "restore,author,dblp:Jörg Müller 0001,", earlier)) == 3


def test_a_ticket_number_is_not_silently_taken_for_a_comment(tmp_path):
    assert read(tmp_path, f"ticket,{HEADER}#4711,#remove,paper,mag:1,") == []
    with pytest.raises(InputError, match="line 2: a comment or a correction"):
        read(tmp_path, f"ticket,{HEADER}#4711,remove,paper,mag:1,")


def test_a_doi_may_end_in_a_hash(tmp_path):
    doi = "10.1000/(sici)1<2>3.0.co;2-#"
    lines = read(tmp_path, f"{HEADER}remove,paper,crossref:{doi},\nremove,author,crossref:{doi}#2,\n")
    assert [str(line.left) for line in lines] == [f"crossref:{doi}", f"crossref:{doi}#2"]


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("set,affiliation,mag:1,Country = germany", "country=DE"),
        ("set,affiliation,mag:1,country=de", "country=DE"),
        ("set,affiliation,mag:1,city=", "city="),
        ("set,paper,mag:1,retracted=YES", "retracted=true"),
        ("set,paper,mag:1,doi=https://doi.org/10.1000/AB", "doi=10.1000/ab"),
        ('set,paper,mag:1,"title=On ""P=NP"", again"', 'title=On "P=NP", again'),
        ("split,author,4000,mag:2#1|MAG:1#1", "mag:1#1 | mag:2#1"),
        ("split,affiliation,3000,name:cas CN#034t30j35", "name:cas CN#034t30j35"),
    ],
)
def test_values_and_lists_are_normalised_and_stored(tmp_path, line, right):
    (parsed,), problems = parse_corrections(tmp_path, HEADER + line)
    assert (parsed.cells[3], problems) == (right, [])
    assert stored(tmp_path, [parsed])[0].cells == parsed.cells
    (tmp_path / "parent/corrections.json").unlink()
    assert load_corrections(tmp_path / "parent")[0].cells == parsed.cells


def test_a_later_value_replaces_an_earlier_one_until_it_is_revoked(tmp_path):
    earlier = stored(tmp_path, read(tmp_path, HEADER + "set,paper,mag:1,year=2001\nset,paper,mag:1,kind=book"))
    text = HEADER + "set,paper,mag:1,year=2001\nset,paper,mag:1,year=2002\n"
    lines = stored(tmp_path, read(tmp_path, text, earlier))
    assert [line.cells[3] for line in lines] == ["kind=book", "year=2002"]
    assert read(tmp_path, text, lines) == lines
    assert [line.cells[3] for line in read(tmp_path, HEADER + "revoke,paper,mag:1,year", lines)] == ["kind=book"]


def test_a_value_of_a_removed_subject_is_not_stored_until_it_is_restored(tmp_path):
    text = HEADER + "set,author,mag:7,name=Ada Plimsoltra\n"
    earlier = stored(tmp_path, read(tmp_path, text + "remove,author,mag:7,"))
    assert not [file for file in (tmp_path / "parent").iterdir() if "Plimsoltra" in file.read_text()]
    assert read(tmp_path, text, earlier) == earlier
    assert [line.value.text for line in read(tmp_path, text + "restore,author,mag:7,", earlier)] == ["Ada Plimsoltra"]
