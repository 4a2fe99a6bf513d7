"""A trained model, for use. Its methods are public."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake
from oag.graph.lake.locations import local_path, new_folder
from oag.graph.lake.transfers import staged
from oag.training.inference import classifier, entities, namesakes, neighbours, parts, reviewers
from oag.training.inference.entities import LENGTHS, Entity, Generator, Question
from oag.training.inference.fitting import Tuning
from oag.training.inference.networks import entity_ids
from oag.training.inference.options import Row, keys_of, kind_of, names_of, papers_of, within
from oag.training.inference.predictor import Reader, Vectors
from oag.training.model.papers import KEYS, EntityType

Place = str | os.PathLike[str]
Keys = str | Iterable[str]


class Encoder:
    """A paper has any of `title`, `abstract` and `venue` as text, and `authors`, `fields` and `affiliations` as lists.

    `without` names those of them that the model is not to see. A `kind` is `field`, `venue`, `affiliation` or `author`.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def embed(self, papers: Iterable[Row], *, without: Keys = ()) -> Vectors:
        """One row for each paper: the mean of its tokens' vectors."""
        return self._reader.embed(papers_of(papers, without))

    def embed_names(self, names: Iterable[str], kind: str) -> Vectors:
        """One row for each entity, read by itself."""
        return self._reader.embed_names(kind_of(kind), names_of("names", names))

    def embed_snapshot(
        self,
        lake: Place,
        out: Place,
        *,
        kind: str = "paper",
        snapshot: str | None = None,
        where: str | None = None,
        without: Keys = (),
    ) -> Path:
        """Write a Parquet table of vectors under `out`, and return its folder. The same call resumes."""
        kind = "paper" if kind.lower() in ("paper", "papers") else kind_of(kind).name.lower()
        published, folder = Lake.at(lake).published(snapshot), _local(out)
        parts.embed_snapshot(self._reader, published, folder, kind, _listed(where), keys_of(without))
        return folder / f"{kind}s"

    def rank(
        self,
        papers: Iterable[Row],
        candidates: Iterable[str],
        kind: str = "field",
        *,
        top: int | None = None,
        prompt: str | bool = False,
        length_norm: float = 0.0,
        left_to_right: bool = False,
        without: Keys = (),
    ) -> list[list[Entity]]:
        """For each paper, the candidates as (name, score), the likeliest first."""
        question, names = (
            Question(kind_of(kind), prompt, length_norm, left_to_right),
            names_of("candidates", candidates),
        )
        return list(entities.rank(self._reader, papers_of(papers, without), names, question, top))

    def generate(
        self,
        papers: Iterable[Row],
        kind: str = "field",
        *,
        top: int = 5,
        lengths: Iterable[int] = LENGTHS,
        beam_width: int = 16,
        vocabulary: Iterable[str] | None = None,
        prompt: str | bool = False,
        length_norm: float = 0.0,
        left_to_right: bool = False,
        without: Keys = (),
    ) -> list[list[Entity]]:
        """For each paper, entities as (name, score), the likeliest first. A `vocabulary` lists those allowed."""
        question = Question(kind_of(kind), prompt, length_norm, left_to_right)
        names = None if vocabulary is None else names_of("vocabulary", vocabulary)
        generator = Generator(self._reader, question, lengths, beam_width, top, names)
        return list(generator.entities(papers_of(papers, without)))

    def tag_snapshot(
        self,
        lake: Place,
        out: Place,
        *,
        snapshot: str | None = None,
        where: str | None = None,
        graph_vocabulary: bool = False,
        top: int = 5,
        lengths: Iterable[int] = LENGTHS,
        beam_width: int = 16,
        prompt: str | bool = False,
        length_norm: float = 0.0,
        left_to_right: bool = False,
        without: Keys = (),
    ) -> Path:
        """Generate fields for the papers that have none, into a Parquet table under `out`. The same call resumes."""
        published, folder, lengths = Lake.at(lake).published(snapshot), _local(out), sorted(lengths)
        question = Question(EntityType.FIELD, prompt, length_norm, left_to_right)
        names = list(entity_ids(published, EntityType.FIELD)) if graph_vocabulary else None
        generator = Generator(self._reader, question, lengths, beam_width, top, names)
        job = {"model": self._reader.fingerprint, "graph_vocabulary": graph_vocabulary, **asdict(question)}
        job |= {"top": top, "lengths": lengths, "beam_width": beam_width}
        parts.tag_snapshot(generator, published, folder, _listed(where), keys_of(without), job)
        return folder / "predicted_fields"

    def similar(
        self, papers: Iterable[Row], lake: Place, embeddings: Place, *, top: int = 10, snapshot: str | None = None
    ) -> list[list[Json]]:
        """For each paper, the nearest in the snapshot. `embeddings` is the `out` of `embed_snapshot`."""
        return list(neighbours.similar(self._index(lake, snapshot, embeddings), _rows(papers), top))

    def reviewers(
        self,
        papers: Iterable[Row],
        lake: Place,
        embeddings: Place,
        *,
        top: int = 10,
        conflict_years: int = 5,
        snapshot: str | None = None,
    ) -> list[list[Json]]:
        """For each submission, authors of papers like it, without its own authors and their recent co-authors."""
        return list(reviewers.reviewers(self._index(lake, snapshot, embeddings), _rows(papers), top, conflict_years))

    def disambiguate(self, papers: Iterable[Row], threshold: float, *, without: Keys = namesakes.UNUSED) -> list[int]:
        """For each of the papers under one name, a person's number, from 1. A cosine of `threshold` joins two."""
        within("the threshold", threshold, -1, 1)
        read = list(islice(papers_of(papers, without), namesakes.MOST_PAPERS + 1))
        namesakes.refuse_too_many(len(read))
        return namesakes.divided(self._reader, read, threshold)

    def finetune(
        self,
        papers: Iterable[Row],
        out: Place,
        *,
        label: str = "label",
        frozen: bool = False,
        epochs: int = 5,
        learning_rate: float | None = None,
        batch_size: int = 32,
        seed: int = 0,
        without: Keys = (),
    ) -> classifier.Classifier:
        """Fit a classifier of each paper's `label` key, saved in the new folder `out`. This model is untouched."""
        tuning, left_out = Tuning(epochs, learning_rate, batch_size, seed), keys_of(without)
        left_out += [label] if label in KEYS and label not in left_out else []
        with staged(new_folder(os.fspath(out))) as folder:
            return classifier.finetune(self._reader, _rows(papers), label, left_out, frozen, tuning, folder)

    def _index(self, lake: Place, snapshot: str | None, embeddings: Place) -> neighbours.Index:
        return neighbours.Index(self._reader, Lake.at(lake).published(snapshot), _local(embeddings, "--embeddings"))


def _local(place: Place, flag: str = "--out") -> Path:
    if not os.fspath(place).strip():
        raise InputError(f"{flag} was given an empty path")
    return local_path(os.fspath(place), flag)


def _listed(where: str | None) -> Sequence[str]:
    return [] if where is None else [where]


def _rows(papers: Iterable[Mapping[str, Any]]) -> Iterable[Row]:
    papers_of(papers)  # It refuses a lone paper at once, and reads nothing.
    return papers
