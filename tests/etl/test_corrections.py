import pytest

from etl.corrections import in_force, read_corrections, write_corrections
from graph.errors import InputError
from graph.lake import Snapshot

HEADER = "action,kind,left,right\n"
CLEAN = (
    HEADER
    + 'same,author,mag:1#2,dblp:Wei Wang 0001\ndifferent,venue,"text:Graphs, etc.",mag:5\nremove,paper,aminer:x,\n'
)


def read(tmp_path, text):
    (tmp_path / "c.csv").write_bytes(text.encode())
    return read_corrections(tmp_path / "c.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("Graphs;", "Graphs,"),
        "Our corrections\n\n" + CLEAN.replace(HEADER, "Action, Kind, Left, Right\n,,,\n").replace("same", "SAME"),
    ],
)
def test_the_file_as_it_is_really_saved(tmp_path, text):
    assert [one.meaning for one in read(tmp_path, text)] == [one.meaning for one in read(tmp_path, CLEAN)]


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
        ("remove,paper,mag:1,\nsame,paper,mag:1,mag:2", "line 3: .* removed by .*line 2"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, HEADER + lines)


def test_later_runs_inherit_all_and_only_restore_ends_a_takedown(tmp_path):
    parent = Snapshot(tmp_path / "parent")
    write_corrections(parent.corrections, read(tmp_path, CLEAN))
    assert [(one.action, one.new) for one in in_force(None, parent)] == [
        ("same", False),
        ("different", False),
        ("remove", False),
    ]
    read(tmp_path, HEADER)
    assert [one.action for one in in_force(tmp_path / "c.csv", parent)] == ["remove"]
    read(tmp_path, HEADER + "restore,paper,aminer:x,")
    assert in_force(tmp_path / "c.csv", parent) == []


def test_a_ticket_number_is_not_silently_taken_for_a_comment(tmp_path):
    assert read(tmp_path, f"ticket,{HEADER}#4711,#remove,paper,mag:1,") == []
    with pytest.raises(InputError, match="line 2: a comment or a correction"):
        read(tmp_path, f"ticket,{HEADER}#4711,remove,paper,mag:1,")


def test_a_doi_may_end_in_a_hash(tmp_path):
    doi = "10.1000/(sici)1<2>3.0.co;2-#"
    lines = read(tmp_path, f"{HEADER}remove,paper,crossref:{doi},\nremove,author,crossref:{doi}#2,\n")
    assert [str(line.left) for line in lines] == [f"crossref:{doi}", f"crossref:{doi}#2"]
