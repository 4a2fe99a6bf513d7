"""NLP sets in the forms that SciBERT and the sequential sentence classifiers published, told by their content."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

from oag.errors import InputError
from oag.etl.io.files import DumpFile, naming, refuse_wide_text
from oag.progress import note
from oag.training.evaluation.metrics import OUTSIDE, spans_of

KINDS = ("NER", "PICO", "DEP", "REL", "CLS", "SSC")
SPLIT_NAMES = {"train": ("train", "extra"), "dev": ("dev", "valid", "val"), "test": ("test",)}
LARGEST_FILE = 2**28
PUNCTUATION = frozenset(["``", "''", ":", ",", ".", "PU", "PUNCT", "SYM"])
"""The tags that AllenNLP's parser, and so SciBERT's figure, leaves unscored."""
_MARKED = re.compile(r"(\[\[ .*? \]\]|<< .*? >>)", re.DOTALL)
Lines = list[tuple[int, str]]


class Example(NamedTuple):
    units: list[str]
    """Words, sentences, a whole text, or a text cut into five around its two marked entities."""
    labels: list[str]
    """One for each unit, or one for all."""
    heads: tuple[int, ...] = ()
    """In a parse, each word's head, from 1, or 0 for the root."""
    is_scored: tuple[bool, ...] = ()


class NlpSet(NamedTuple):
    name: str
    kind: str
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    caveat: str


def read_sets(written: Iterable[str]) -> list[NlpSet]:
    """Sets whose folders have one name are numbered."""
    found = [read_set(*one) for one in dict.fromkeys(one for some in written for one in _set_folders(some))]
    earlier = [[one.name for one in found[:at]].count(data.name) for at, data in enumerate(found)]
    return [one._replace(name=f"{one.name} ({n + 1})") if n else one for one, n in zip(found, earlier, strict=True)]


def _set_folders(written: str) -> list[tuple[Path, str | None]]:
    """From `DIR` or `KIND=DIR`: a set's own folder, or one of such folders."""
    kind, _, rest = written.partition("=")
    folder, known = (Path(rest), kind.upper()) if kind.upper() in KINDS and rest else (Path(written), None)
    if not folder.is_dir():
        raise InputError(f"--nlp {folder}: no such folder")
    found = [folder] if _file(folder, "test") else [one for one in sorted(folder.glob("*/")) if _file(one, "test")]
    if not found:
        raise InputError(f"--nlp {folder}: neither it nor a folder in it has a file named test, such as test.txt")
    return [(one, known) for one in found]


def _file(folder: Path, split: str) -> Path | None:
    files = sorted(one for one in folder.iterdir() if one.is_file())
    return next((one for name in SPLIT_NAMES[split] for one in files if re.match(rf"(?i){name}[._]", one.name)), None)


def read_set(folder: Path, kind: str | None) -> NlpSet:
    """Without both a training and a development file, the one that is there is divided."""
    files, name = {split: file for split in SPLIT_NAMES if (file := _file(folder, split))}, folder.resolve().name
    lines = {split: _lines(file) for split, file in files.items()}
    kind = kind or _kind_of(name, lines["test"])
    read = {split: _examples(files[split], some, kind) for split, some in lines.items()}
    if len(learnt := read.get("train") or read.get("dev") or []) < 2:
        return NlpSet(name, kind, [], [], read["test"], "")
    caveat = "" if "train" in files and files["train"].name.lower().startswith("train") else "it has no train file"
    if len(read) == len(SPLIT_NAMES):
        return NlpSet(name, kind, learnt, read["dev"], read["test"], caveat)
    learnt, held = Random(0).sample(learnt, len(learnt)), max(1, len(learnt) // 10)
    return NlpSet(name, kind, learnt[held:], learnt[:held], read["test"], caveat)


def _lines(path: Path) -> Lines:
    if (file := DumpFile(path, path.name)).size > LARGEST_FILE:
        raise InputError(f"{path} is past the limit of {LARGEST_FILE // 2**20} MB of text")
    with naming(path):
        refuse_wide_text(file, file.head())
        return [(number, line.strip(" \t")) for number, line in file.lines() if not line.startswith("-DOCSTART-")]


def _kind_of(name: str, lines: Lines) -> str:
    """Only its name tells a PICO set from one of named entities."""
    texts = [line for _, line in lines if line and not line.startswith("# ")][:20] or [""]
    if texts[0].startswith("###") or (texts[0].startswith("{") and '"sentences"' in texts[0].lower()):
        return "SSC"
    if texts[0].startswith("{"):
        return "REL" if 2 * sum(len(_MARKED.findall(one)) == 2 for one in texts) > len(texts) else "CLS"
    if len(texts[0].split("\t")) == 10:
        return "DEP"
    return "PICO" if re.search("pico|ebm", name.lower()) else "NER"


def _examples(path: Path, lines: Lines, kind: str) -> list[Example]:
    parse: Callable[[list[str], str], Example]
    if next((line for _, line in lines if line), "").startswith("{"):
        records, parse = [[one] for one in lines if one[1]], _of_json
    else:
        records, parse = list(_blocks(lines)), {"DEP": _of_conllu, "SSC": _of_abstract}.get(kind, _of_columns)
    examples, rejected = [], []
    for record in records:
        try:
            texts = [line for _, line in record]
            "".join(texts).encode()
            examples.append(parse(texts, kind))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            rejected.append(f"line {record[0][0]}: {'no ' * isinstance(error, KeyError)}{error}")
    if 2 * len(examples) <= len(records):
        raise InputError(f"{path} is not a set for {kind}: {rejected[0] if rejected else 'it is empty'}")
    counts = Counter(example.labels[0].lower() for example in examples)
    headings = {one for one in ("label", "category", "class") if counts[one] == 1 and kind == "CLS"}
    rejected += [f"the label {one!r} is a heading" for one in headings]
    if rejected:
        note(f"  {path}: {len(rejected):,} set aside, the first since {rejected[0]}")
    return [example for example in examples if example.labels[0].lower() not in headings]


def _blocks(lines: Lines) -> Iterator[Lines]:
    for is_content, block in groupby(lines, key=lambda one: bool(one[1]) and not re.fullmatch(r"###\w+", one[1])):
        if is_content:
            yield list(block)


def _of_json(lines: list[str], kind: str) -> Example:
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


def _of_abstract(lines: list[str], _: str) -> Example:
    labels, sentences = zip(*(line.split("\t", 1) for line in lines), strict=True)
    return Example(list(sentences), list(labels))


def _of_columns(lines: list[str], kind: str) -> Example:
    """The word is first and the tag last. The tags of entities become IOB2."""
    rows = [line.split("\t" if "\t" in line else None) for line in lines]
    if kind not in ("NER", "PICO") or not all(len(row) > 1 and re.fullmatch(r"O|[BI]-.+", row[-1]) for row in rows):
        raise ValueError("a line is not a word with a tag such as O, B-Gene or I-Gene")
    tags = [row[-1] for row in rows]
    if kind == "NER":
        spans, tags = spans_of(tags), [OUTSIDE] * len(tags)
        for label, start, end in spans:
            tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    return Example([row[0] for row in rows], tags)


def _of_conllu(lines: list[str], _: str) -> Example:
    rows = [row for row in (line.split("\t") for line in lines) if row[0].isdigit()]
    heads = tuple(int(row[6]) for row in rows)
    if not rows or any(not 0 <= head <= len(rows) or head == at for at, head in enumerate(heads, 1)):
        raise ValueError("a head is no other word of the sentence")
    is_scored = tuple(row[3] not in PUNCTUATION for row in rows)
    return Example([row[1] for row in rows], [row[7] for row in rows], heads, is_scored)
