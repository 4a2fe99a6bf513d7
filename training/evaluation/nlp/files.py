"""Read NLP datasets in the formats of SciBERT and of the sequential sentence classification papers.

A dataset's task is detected from its content. The tasks are named entity recognition (NER), the elements of clinical
trials (PICO), dependency parsing (DEP), relation classification (REL), text classification (CLS) and sequential
sentence classification (SSC).
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

from oag.errors import InputError
from oag.etl.io.files import DumpFile, report_unreadable, require_utf8
from oag.progress import info
from oag.training.evaluation.task_metrics import OUTSIDE, tagged_spans

TASKS = ("NER", "PICO", "DEP", "REL", "CLS", "SSC")
SPLIT_NAMES = {"train": ("train", "extra"), "dev": ("dev", "valid", "val"), "test": ("test",)}
MAX_FILE_BYTES = 2**28
PUNCTUATION = frozenset(["``", "''", ":", ",", ".", "PU", "PUNCT", "SYM"])
"""The part-of-speech tags that AllenNLP's parser does not score, and so neither does SciBERT's result."""
_MARKED = re.compile(r"(\[\[ .*? \]\]|<< .*? >>)", re.DOTALL)
"""Matches one of a relation's two entities, which are written `[[ first ]]` and `<< second >>`."""
Lines = list[tuple[int, str]]
"""Lines with their numbers."""


class Example(NamedTuple):
    """One labelled example. A *unit* is a piece of its text that gets one vector."""

    units: list[str]
    """Words, sentences, one whole text, or the five pieces of a text that is split at its two marked entities."""
    labels: list[str]
    """One label for each unit, or one for the whole example."""
    heads: tuple[int, ...] = ()
    """In a parse, the number of each word's head, from 1, or 0 for the root."""
    is_scored: tuple[bool, ...] = ()
    """In a parse, whether each word counts towards the score. Punctuation does not."""


class NlpDataset(NamedTuple):
    """A dataset. `kind` is its task, and `caveat` says why it has less training data than the published one, if so."""

    name: str
    kind: str
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    caveat: str


def read_datasets(arguments: Iterable[str]) -> list[NlpDataset]:
    """Read the datasets that the `--nlp` arguments name. Datasets with the same name get a number."""
    datasets, seen = [], Counter[str]()
    for folder, kind in dict.fromkeys(pair for argument in arguments for pair in _find_datasets(argument)):
        data = read_dataset(folder, kind)
        seen[data.name] += 1
        datasets.append(data._replace(name=f"{data.name} ({seen[data.name]})") if seen[data.name] > 1 else data)
    return datasets


def _find_datasets(argument: str) -> list[tuple[Path, str | None]]:
    """Parse `DIR` or `KIND=DIR` into (folder, task) pairs. DIR is a dataset's folder, or a folder of such folders."""
    kind, _, rest = argument.partition("=")
    folder, task = (Path(rest), kind.upper()) if kind.upper() in TASKS and rest else (Path(argument), None)
    if not folder.is_dir():
        raise InputError(f"--nlp {folder}: no such folder")
    candidates = [folder] if _find_file(folder, "test") else sorted(folder.glob("*/"))
    if not (folders := [path for path in candidates if _find_file(path, "test")]):
        raise InputError(f"--nlp {folder}: neither it nor a folder in it has a file named test, such as test.txt")
    return [(path, task) for path in folders]


def _find_file(folder: Path, split: str) -> Path | None:
    """Find the folder's file for a split, such as `dev.txt` or `valid.jsonl`."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    matches = (path for name in SPLIT_NAMES[split] for path in files if re.match(rf"(?i){name}[._]", path.name))
    return next(matches, None)


def read_dataset(folder: Path, kind: str | None) -> NlpDataset:
    """Read one dataset. If it lacks a training or a development file, a tenth of the other becomes `dev`."""
    files, name = {split: file for split in SPLIT_NAMES if (file := _find_file(folder, split))}, folder.resolve().name
    lines = {split: _read_lines(file) for split, file in files.items()}
    kind = kind or _detect_task(name, lines["test"])
    splits = {split: _parse_examples(files[split], content, kind) for split, content in lines.items()}
    if len(train := splits.get("train") or splits.get("dev") or []) < 2:
        return NlpDataset(name, kind, [], [], splits["test"], "")
    caveat = "" if "train" in files and files["train"].name.lower().startswith("train") else "it has no train file"
    if len(splits) == len(SPLIT_NAMES):
        return NlpDataset(name, kind, train, splits["dev"], splits["test"], caveat)
    train, dev_size = Random(0).sample(train, len(train)), max(1, len(train) // 10)
    return NlpDataset(name, kind, train[dev_size:], train[:dev_size], splits["test"], caveat)


def _read_lines(path: Path) -> Lines:
    """Read a file's numbered lines, without CoNLL's document markers."""
    if (file := DumpFile(path, path.name)).size > MAX_FILE_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_FILE_BYTES // 2**20} MB of text")
    with report_unreadable(path):
        require_utf8(file, file.head())
        return [(number, line.strip(" \t")) for number, line in file.lines() if not line.startswith("-DOCSTART-")]


def _detect_task(name: str, lines: Lines) -> str:
    """Return the dataset's task, such as `NER` or `CLS`, from its first lines. Only `name` tells PICO from NER."""
    texts = [line for _, line in lines if line and not line.startswith("# ")][:20] or [""]
    if texts[0].startswith("###") or (texts[0].startswith("{") and '"sentences"' in texts[0].lower()):
        return "SSC"
    if texts[0].startswith("{"):
        return "REL" if 2 * sum(len(_MARKED.findall(text)) == 2 for text in texts) > len(texts) else "CLS"
    if len(texts[0].split("\t")) == 10:
        return "DEP"
    return "PICO" if re.search("pico|ebm", name.lower()) else "NER"


def _parse_examples(path: Path, lines: Lines, kind: str) -> list[Example]:
    """Parse a file's examples. Bad records are skipped, but the file is refused if half or more are bad."""
    parse: Callable[[list[str], str], Example]
    if next((line for _, line in lines if line), "").startswith("{"):
        records, parse = [[(number, line)] for number, line in lines if line], _parse_json
    else:
        records, parse = _split_records(lines), {"DEP": _parse_conllu, "SSC": _parse_abstract}.get(kind, _parse_conll)
    examples, rejected = [], []
    for record in records:
        try:
            texts = [line for _, line in record]
            "".join(texts).encode()  # Fails on bytes that were not UTF-8.
            examples.append(parse(texts, kind))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            rejected.append(f"line {record[0][0]}: {'no ' * isinstance(error, KeyError)}{error}")
    if 2 * len(examples) <= len(records):
        raise InputError(f"{path} is not a dataset for {kind}: {rejected[0] if rejected else 'it is empty'}")
    # A table that was converted with its heading row has one example whose label is that heading.
    counts = Counter(example.labels[0].lower() for example in examples)
    headings = {label for label in ("label", "category", "class") if counts[label] == 1 and kind == "CLS"}
    rejected += [f"the heading {label!r}" for label in headings]
    if rejected:
        info(f"  {path}: skipped {len(rejected):,} of its records, such as {rejected[0]}")
    return [example for example in examples if example.labels[0].lower() not in headings]


def _split_records(lines: Lines) -> list[Lines]:
    """Split the lines into records, at blank lines and at abstracts' headers such as `###24845963`."""
    blocks = groupby(lines, key=lambda line: bool(line[1]) and not re.fullmatch(r"###\w+", line[1]))
    return [list(block) for is_content, block in blocks if is_content]


def _parse_json(lines: list[str], kind: str) -> Example:
    """Parse a JSON line into an example of sentence labelling (SSC), text (CLS) or relation (REL) classification."""
    record = {key.strip().lower(): value for key, value in json.loads(lines[0]).items() if value is not None}
    if kind == "SSC":
        pairs = [(text.strip(), str(label)) for text, label in zip(record["sentences"], record["labels"], strict=True)]
        sentences, labels = zip(*pairs, strict=True)
        return Example(list(sentences), list(labels))
    if kind not in ("CLS", "REL"):
        raise ValueError("it is JSON")
    units = _MARKED.split(record["text"]) if kind == "REL" else [record["text"].strip()]
    if kind == "REL" and len(units) != 5:
        raise ValueError("it does not mark two entities with [[ ]] and << >>")
    return Example(units, [str(record["label"]).strip()])


def _parse_abstract(lines: list[str], _: str) -> Example:
    """Parse an abstract in PubMed RCT's format, where each line is a label, a tab and a sentence."""
    labels, sentences = zip(*(line.split("\t", 1) for line in lines), strict=True)
    return Example(list(sentences), list(labels))


def _parse_conll(lines: list[str], kind: str) -> Example:
    """Parse a sentence in CoNLL's format, with a word first on each line and its tag last. NER tags become IOB2."""
    rows = [line.split("\t" if "\t" in line else None) for line in lines]
    if kind not in ("NER", "PICO") or not all(len(row) > 1 and re.fullmatch(r"O|[BI]-.+", row[-1]) for row in rows):
        raise ValueError("a line is not a word with a tag such as O, B-Gene or I-Gene")
    tags = [row[-1] for row in rows]
    if kind == "NER":
        spans, tags = tagged_spans(tags), [OUTSIDE] * len(tags)
        for label, start, end in spans:
            tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    return Example([row[0] for row in rows], tags)


def _parse_conllu(lines: list[str], _: str) -> Example:
    """Parse a sentence in CoNLL-U, whose columns 1, 3, 6 and 7 are the word, part of speech, head and relation."""
    rows = [row for row in (line.split("\t") for line in lines) if row[0].isdigit()]
    heads = tuple(int(row[6]) for row in rows)
    if not rows or any(not 0 <= head <= len(rows) or head == i for i, head in enumerate(heads, 1)):
        raise ValueError("a head is neither the root nor another word of the sentence")
    is_scored = tuple(row[3] not in PUNCTUATION for row in rows)
    return Example([row[1] for row in rows], [row[7] for row in rows], heads, is_scored)
