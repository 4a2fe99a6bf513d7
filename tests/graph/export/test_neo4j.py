import csv
import re

import pytest

from tests.graph.export.conftest import SMALL
from tests.graph.export.graphs import exported, lake_of, with_counts

HEADING = re.compile(r"\w+:ID\(\w+\)|:(START|END)_ID\(\w+\)|\w+:(string|int|long|double|boolean|date)(\[\])?")
"""The forms of a heading that Neo4j's manual gives."""


def read_import(folder):
    """Return the options in `import.args`, and the rows of each file that it names."""
    options, files = [], {}
    for line in (folder / "import.args").read_text().splitlines():
        if not (named := re.fullmatch(r"--(?:nodes|relationships)=\w+=(\w+)\.csv", line)):
            options.append(line)
            continue
        with (folder / f"{named[1]}.csv").open(encoding="utf-8", newline="") as file:
            reader = csv.DictReader(file)
            files[named[1]] = list(reader)
            assert all(map(HEADING.fullmatch, reader.fieldnames))
    assert files.keys() == {file.stem for file in folder.glob("*.csv")}
    return options, files


@pytest.mark.parametrize("flags", [[], ["--years=2015"]])
def test_every_relationship_joins_two_nodes_of_its_id_spaces(small, tmp_path, flags):
    options, files = read_import(exported(small, tmp_path, "--format=neo4j", *flags))
    assert options == ["--id-type=integer", "--array-delimiter=U+001F"]
    cells = [cell for rows in files.values() for row in rows for cell in row.items()]
    nodes, ends = (
        [(space[1], value) for heading, value in cells if (space := re.search(rf"{start}ID\((\w+)\)", heading))]
        for start in ":_"
    )
    assert len(nodes) == len(set(nodes))
    assert set() < set(ends) <= set(nodes)


def test_values_keep_their_text_and_types(tmp_path):
    first = SMALL["papers"][-1] | {"title": ' =Two\nlines, "quoted" \\', "keywords": ["a; b", "c\x1fd"]}
    lake = lake_of(tmp_path / "lake", with_counts(SMALL | {"papers": [*SMALL["papers"][:-1], first]}))
    options, files = read_import(exported(lake, tmp_path / "out", "--format=neo4j"))
    paper = files["Paper"][0]
    assert (paper["title:string"], "--multiline-fields=true" in options) == (first["title"], True)
    assert paper["keywords:string[]"].split("\x1f") == ["a; b", "c d"]
    assert (paper["retracted:boolean"], paper["date:date"], paper["year:int"]) == ("true", "2016-06-24", "2016")
    assert list(files["Author_WROTE_Paper"][0].values())[:4] == ["21", "1", "3", "41\x1f42"]
    assert [row["h_index:long"] for row in files["Author"]] == ["1", ""]
    assert [row["award:string"] for row in files["Paper_FUNDED_BY_Funder"]] == ["A-1", "A-2", ""]
    assert files["Family"][0]["pagerank:double"] == "1.5"
    assert '\n4,14,"valid","Alone",,,,' in (tmp_path / "out/Paper.csv").read_text(encoding="utf-8")
