"""The code that the three name disambiguation tasks share. Their official files come from the WhoIsWho contests.

The tasks are SND (disambiguation from scratch), RND (real-time assignment) and IND (incorrect assignment detection).
"""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles
from oag.benchmarks.reading import Id, Row, errors_at, read_json, validate_as
from oag.benchmarks.tasks.common.papers import read_papers_json
from oag.graph.lake.locations import Location

FAMILY = "Name disambiguation"
LabelledNames = dict[str, dict[str, list[Id]]]
"""For each name, the papers of each person who has that name."""
LABELS = "derived: people are identified by a DBLP number, a DBLP person record or an ORCID"
NO_NAMESAKES = "neither DBLP nor ORCID identifies two people with the same name"
_PAPER_FILES = (r"(?:train_)?pub\.json", r"pid_to_info_all\.json")
_SHORT_NAME_KEY = "IF(surname = name_key, name_key, concat(left(name_key, 1), '_', surname))"  # w_wang
_SHORT_NAME = "IF(surname = name_key, name, concat(upper(left(name_key, 1)), '. ', initcap(surname)))"  # W. Wang


def build_namesakes(context: BuildContext) -> tuple[pa.Table, str]:
    """Sample names that several people share, and save their papers and true authors as `@namesakes`.

    Return the set's `papers` table and a description of the labels. In a small graph, too few full names are shared by
    two people on held-out papers, so names are shortened to an initial and a surname.
    """
    name, labels = "name", LABELS
    context.step("namesakes", sql.in_both_pools(sql.namesakes))
    if not context.has_enough_held_out("namesakes", "name_key"):
        name, labels = _SHORT_NAME, f"{LABELS}; names are shortened to an initial and a surname"
        context.step("identities", sql.identities(_SHORT_NAME_KEY))
        context.step("namesakes", sql.in_both_pools(sql.namesakes))
    context.require_rows("namesakes", NO_NAMESAKES)
    return context.table(sql.papers("SELECT paper_id, work FROM @namesakes", name=name)), labels


def find_training_file(files: InputFiles) -> Location | None:
    """Find WhoIsWho's `train_author.json`, or return None. The `snd` and `ind` releases use it in different formats."""
    return files.find(r"(?:train_)?author\.json")


def read_labelled_names(files: InputFiles) -> LabelledNames | None:
    """Read `train_author.json` as `{name: {person: paper ids}}`. Return None if it is absent or in `ind`'s format."""
    if (file := find_training_file(files)) is None:
        return None
    content = read_json(file, dict[str, Row])
    if any("normal_data" in entry for entry in content.values()):
        return None
    with errors_at(file):
        return validate_as(content, LabelledNames)


def read_papers(files: InputFiles, wanted: Iterable[str], *patterns: str) -> dict[str, Row]:
    """Read the `wanted` papers from WhoIsWho's usual paper files, and from any files that match `patterns`."""
    paths = (file for pattern in (*_PAPER_FILES, *patterns) for file in files.find_all(pattern, is_companion=True))
    return read_papers_json(files, paths, set(wanted))


def find_author(name: str, paper: Any) -> int | None:
    """Return the index in a paper's author list that best matches a name such as `wei_wang`, or None.

    The author's name may be in either order, and may have initials, hyphens or a typo.
    """
    # This module needs the extra `build`, and scoring does not.
    from oag.etl.normalize.names import MISMATCH, compare_names, parse_name

    wanted = parse_name(name.replace("_", " "))
    authors = [parse_name(author["name"]) for author in (paper and paper["authors"]) or ()]
    levels = [min(compare_names(wanted, author), compare_names(wanted.rotated, author)) for author in authors]
    return levels.index(min(levels)) if min(levels, default=MISMATCH) < MISMATCH else None
