"""The public interface of a trained model, which `oag.load_model` returns."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake
from oag.graph.lake.locations import local_path, parse_out_folder
from oag.graph.lake.transfers import staging_folder
from oag.training.inference import classifier, disambiguation, neighbours, reviewers, snapshot_jobs
from oag.training.inference.entities import (
    LENGTHS,
    DecodingOptions,
    Entity,
    EntityGenerator,
    check_can_tag,
    rank_candidates,
)
from oag.training.inference.fine_tuning import TuningConfig
from oag.training.inference.options import Row, check_range, parse_kind, parse_names, parse_papers, parse_parts
from oag.training.inference.predictor import Predictor, Vectors
from oag.training.inference.snapshots import entity_ids
from oag.training.model.papers import KEYS, EntityType

PathLike = str | os.PathLike[str]
Keys = str | Iterable[str]


class PretrainedOagBert:
    """A trained OAG-BERT, with a method for each `oag model` command.

    A paper is a dict with any of `title`, `abstract` and `venue` as text, and `authors`, `fields` and `affiliations` as
    lists. `without` names the parts to hide from the model. A `kind` is `field`, `venue`, `affiliation` or `author`.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def embed(self, papers: Iterable[Row], *, without: Keys = ()) -> Vectors:
        """Return one row for each paper: its vector."""
        return self._predictor.embed(parse_papers(papers, without))

    def embed_names(self, names: Iterable[str], kind: str) -> Vectors:
        """Return one row for each name, which the model reads alone as an entity of this kind."""
        return self._predictor.embed_names(parse_kind(kind), parse_names("names", names))

    def embed_snapshot(
        self,
        lake: PathLike,
        out: PathLike,
        *,
        kind: str = "paper",
        snapshot: str | None = None,
        where: str | None = None,
        without: Keys = (),
    ) -> Path:
        """Embed a snapshot's papers or entities into a Parquet table under `out`, and return the table's folder.

        Repeat an interrupted call to resume.
        """
        kind = "paper" if kind.lower() in ("paper", "papers") else parse_kind(kind).name.lower()
        published, folder = Lake.at(lake).published(snapshot), _require_local(out)
        snapshot_jobs.embed_snapshot(self._predictor, published, folder, kind, where, parse_parts(without))
        return folder / f"{kind}s"

    def rank(
        self,
        papers: Iterable[Row],
        candidates: Iterable[str],
        kind: str = "field",
        *,
        top: int | None = None,
        by: str = "auto",
        prompt: str | bool = False,
        length_norm: float = 0.0,
        left_to_right: bool = False,
        without: Keys = (),
    ) -> list[list[Entity]]:
        """Return, for each paper, the candidates as (name, score), the likeliest first.

        `by` is `vectors`, `tokens`, or `auto` for the method that suits the model.
        """
        options = DecodingOptions(parse_kind(kind), prompt, length_norm, left_to_right)
        names = parse_names("candidates", candidates)
        return list(rank_candidates(self._predictor, parse_papers(papers, without), names, options, top, by))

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
        """Generate each paper's entities as (name, score), the likeliest first. `vocabulary` limits the names."""
        options = DecodingOptions(parse_kind(kind), prompt, length_norm, left_to_right)
        names = None if vocabulary is None else parse_names("vocabulary", vocabulary)
        generator = EntityGenerator(self._predictor, options, lengths, beam_width, top, names)
        return list(generator.entities(parse_papers(papers, without)))

    def tag_snapshot(
        self,
        lake: PathLike,
        out: PathLike,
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
        """Predict fields for the papers that have none, and return the folder of the Parquet table under `out`.

        Repeat an interrupted call to resume.
        """
        published, folder, lengths = Lake.at(lake).published(snapshot), _require_local(out), sorted(lengths)
        check_can_tag(self._predictor)
        options = DecodingOptions(EntityType.FIELD, prompt, length_norm, left_to_right)
        names = list(entity_ids(published, EntityType.FIELD)) if graph_vocabulary else None
        generator = EntityGenerator(self._predictor, options, lengths, beam_width, top, names)
        job = {"model": self._predictor.fingerprint, "graph_vocabulary": graph_vocabulary, **asdict(options)}
        job |= {"top": top, "lengths": lengths, "beam_width": beam_width}
        snapshot_jobs.tag_snapshot(generator, published, folder, where, parse_parts(without), job)
        return folder / "predicted_fields"

    def similar(
        self,
        papers: Iterable[Row],
        lake: PathLike,
        embeddings: PathLike | None = None,
        *,
        top: int = 10,
        snapshot: str | None = None,
    ) -> list[list[Json]]:
        """Return the snapshot's nearest papers to each paper.

        `embeddings` is the `out` of `embed_snapshot`. Without it, the vectors are computed once and kept in the lake.
        """
        return list(neighbours.find_similar(self._index(lake, snapshot, embeddings), _require_papers(papers), top))

    def reviewers(
        self,
        papers: Iterable[Row],
        lake: PathLike,
        embeddings: PathLike | None = None,
        *,
        top: int = 10,
        conflict_years: int = 5,
        max_load: int | None = None,
        snapshot: str | None = None,
    ) -> list[list[Json]]:
        """Suggest reviewers for each paper: authors of similar papers, except its authors and their co-authors.

        With `max_load`, no reviewer is given more than that many of the papers.
        """
        index = self._index(lake, snapshot, embeddings)
        return list(reviewers.find_reviewers(index, _require_papers(papers), top, conflict_years, max_load))

    def disambiguate(
        self, papers: Iterable[Row], threshold: float, *, without: Keys = disambiguation.HIDDEN_PARTS
    ) -> list[int]:
        """Divide the papers under one author name among people, and return each paper's person number, from 1.

        Two papers belong to the same person if their cosine is at least `threshold`.
        """
        check_range("the threshold", threshold, -1, 1)
        inputs = list(islice(parse_papers(papers, without), disambiguation.MAX_PAPERS + 1))
        disambiguation.check_paper_count(len(inputs))
        return disambiguation.assign_people(self._predictor, inputs, threshold)

    def finetune(
        self,
        papers: Iterable[Row],
        out: PathLike,
        *,
        label: str = "label",
        frozen: bool = False,
        epochs: int = 5,
        learning_rate: float | None = None,
        batch_size: int = 32,
        seed: int = 0,
        without: Keys = (),
    ) -> classifier.PaperClassifier:
        """Train a classifier of each paper's `label` key on a copy of this model, and save it in the new `out`."""
        tuning, hidden = TuningConfig(epochs, learning_rate, batch_size, seed), parse_parts(without)
        hidden += [label] if label in KEYS else []  # A label such as the venue must not also be an input.
        with staging_folder(parse_out_folder(os.fspath(out))) as folder:
            tuned = classifier.train_classifier(self._predictor, _require_papers(papers), label, hidden, frozen, tuning)
            classifier.save_classifier(tuned, folder)
        return tuned

    def _index(self, lake: PathLike, snapshot: str | None, embeddings: PathLike | None) -> neighbours.PaperSearch:
        """Open the vectors of a published snapshot's papers, for a nearest-neighbour search."""
        folder = None if embeddings is None else _require_local(embeddings, "--embeddings")
        return neighbours.PaperSearch(self._predictor, Lake.at(lake), Lake.at(lake).published(snapshot), folder)


def _require_local(path: PathLike, flag: str = "--out") -> Path:
    """Return a local path. An empty or remote one is refused with a message that names `flag`."""
    if not os.fspath(path).strip():
        raise InputError(f"{flag} was given an empty path")
    return local_path(os.fspath(path), flag)


def _require_papers(papers: Iterable[Row]) -> Iterable[Row]:
    """Return `papers` unchanged, or raise `InputError` if it is a single paper or not iterable."""
    parse_papers(papers)  # This checks the argument's type at once, and consumes no paper.
    return papers
