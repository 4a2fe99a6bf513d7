"""The features that the name disambiguation methods share.

A *mention* here is a name on one paper. A *relation* is one respect in which two mentions can be similar, such as
their co-authors or their venue.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from oag.benchmarks.baselines.dataset import Dataset, number_distinct
from oag.benchmarks.baselines.texts import paper_text, papers_by_id, stemmed_words, tf_idf
from oag.benchmarks.reading import Row
from oag.benchmarks.tasks.common.whoiswho import find_author
from oag.etl.normalize.names import MISMATCH, Name, compare_names, parse_name
from oag.metrics import Array

Mention = tuple[str, str]
"""A name and a paper's id."""
RELATIONS = ("coauthors", "coauthors by initial", "own affiliation", "all affiliations", "venue", "text")
MAX_AUTHORS = 100


class Relations:
    """The TF-IDF vectors of (author name, paper id) pairs, for comparing co-authors, affiliations, venue and text."""

    def __init__(self, dataset: Dataset, mentions: Iterable[Mention]) -> None:
        self.papers, self.index = papers_by_id(dataset), number_distinct(mentions)
        tokens = [_relation_tokens(name, self.papers[paper]) for name, paper in self.index]
        self.matrices = [tf_idf(bags[relation] for bags in tokens) for relation in range(len(RELATIONS))]

    def cosines(self, left: Sequence[Mention], right: Sequence[Mention]) -> Array:
        """Compare two lists of (author name, paper id), and return cosines as [kinds of similarity, left, right]."""
        rows, columns = ([self.index[mention] for mention in side] for side in (left, right))
        return np.stack([(matrix[rows] @ matrix[columns].T).toarray() for matrix in self.matrices])


def _relation_tokens(name: str, paper: Row) -> list[list[str]]:
    """Return six bags of tokens for one author on one paper, in the order of `RELATIONS`.

    They are the co-authors' full names, the same with initials, the author's own affiliation, all affiliations, the
    venue and the text.
    """
    position, authors = find_author(name, paper), paper["authors"][:MAX_AUTHORS]
    other_names = (parse_name(author["name"]) for i, author in enumerate(authors) if i != position)
    coauthors = [other for other in other_names if other.surname]
    return [
        ["".join(sorted(("".join(other.given), other.surname))) for other in coauthors],  # The same in either order.
        [f"{''.join(other.given)[:1]} {other.surname}" for other in coauthors],
        stemmed_words(paper["authors"][position]["org"]) if position is not None else [],
        sorted({word for author in authors for word in stemmed_words(author["org"])}),
        stemmed_words(paper["venue"]),
        stemmed_words(paper_text(paper)),
    ]


def mentions_of(rows: Iterable[Row]) -> list[Mention]:
    """Return a (name, paper id) pair for every paper of every row. Each row has a `name` and `papers`."""
    return [(row["name"], paper) for row in rows for paper in row["papers"]]


class ProfileIndex:
    """Finds the known authors (profiles, each with a name and papers) that a name could refer to."""

    def __init__(self, profiles: Iterable[Row]) -> None:
        self.by_surname: dict[str, list[tuple[Name, Row]]] = defaultdict(list)
        for profile in profiles:
            if profile["papers"]:
                name = parse_name(profile["name"].replace("_", " "))
                self.by_surname[name.surname].append((name, profile))

    def find(self, raw_name: str) -> list[Row]:
        """Return the profiles with exactly this name or, if there are none, with a compatible name in either order."""
        name = parse_name(raw_name.replace("_", " "))
        compatible = [
            profile
            for surname in dict.fromkeys((name.surname, name.rotated.surname))
            for other, profile in self.by_surname[surname]
            if min(compare_names(name, other), compare_names(name.rotated, other)) < MISMATCH
        ]
        return [profile for profile in compatible if profile["name"] == raw_name] or compatible
