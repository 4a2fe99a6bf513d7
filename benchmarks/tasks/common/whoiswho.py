"""What the three tasks of name disambiguation share: WhoIsWho's labelled names, and its paper files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Id, Row, at, document, shaped
from oag.benchmarks.sets import Set
from oag.benchmarks.tasks.common.papers import as_record, papers_by_id
from oag.graph.lake.locations import Location

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

TITLE = "Name disambiguation"
Names = dict[str, dict[str, list[Id]]]
"""For each name, each person's papers."""
LABELS = "derived: the people are those whom DBLP numbers or keeps a record of, or who have an ORCID"
NO_NAMESAKES = "DBLP and ORCID vouch for no two people of one name"
_PAPER_FILES = (r"(?:train_)?pub\.json", r"pid_to_info_all\.json")
_SHORT_BLOCK = "IF(surname = block, block, concat(left(block, 1), '_', surname))"
_SHORT_NAME = "IF(surname = block, name, concat(upper(left(block, 1)), '. ', initcap(surname)))"


def pooled_namesakes(shop: "Workshop") -> tuple[pa.Table, str]:
    """Compute `@namesakes` in both pools. Returns their papers, and where the labels come from.

    A small graph has few full names that two people share on held-out papers. Its names are then shortened.
    """
    name, labels = "name", LABELS
    shop.step("namesakes", sql.in_both_pools(sql.namesakes))
    if not shop.has_enough_held_out("namesakes", "block"):
        name, labels = _SHORT_NAME, f"{LABELS}; names are shortened to an initial and a surname"
        shop.step("claims", sql.claims(_SHORT_BLOCK))
        shop.step("namesakes", sql.in_both_pools(sql.namesakes))
    shop.need("namesakes", NO_NAMESAKES)
    return shop.table(sql.papers("SELECT paper_id, work FROM @namesakes", name=name)), labels


def training_file(files: Files) -> tuple[Location, Row] | None:
    """SND and IND give one name to files of two shapes."""
    file = files.find(r"(?:train_)?author\.json")
    return (file, document(file, dict[str, Row])) if file else None


def holds_profiles(content: Row) -> bool:
    return any("normal_data" in one for one in content.values())


def labelled_names(files: Files) -> Names | None:
    if (found := training_file(files)) is None or holds_profiles(found[1]):
        return None
    with at(found[0]):
        names: Names = shaped(found[1], Names)
    return names


def papers_of(files: Files, wanted: Iterable[str], *patterns: str) -> dict[str, Row]:
    found = (file for pattern in (*_PAPER_FILES, *patterns) for file in files.every(pattern, is_companion=True))
    return papers_by_id(files, found, set(wanted))


def paper_file(exam: Set, wanted: Iterable[str]) -> str:
    keys = set(wanted)
    return as_json({one["paper_id"]: as_record(one) for one in exam.table("papers") if one["paper_id"] in keys})


def place_of(name: str, paper: Any) -> int | None:
    """Where in the byline, from 0, the name stands: in either order, with initials, hyphens or a slip."""
    from oag.etl.normalize.names import (  # It needs the extra `build`, and scoring does not.
        UNLIKE,
        agreement,
        parse_name,
    )

    wanted = parse_name(name.replace("_", " "))
    printed = [parse_name(one["name"]) for one in (paper and paper["authors"]) or ()]
    levels = [min(agreement(wanted, one), agreement(wanted.turned, one)) for one in printed]
    return levels.index(min(levels)) if min(levels, default=UNLIKE) < UNLIKE else None
