"""Convert public labelled sets to dumps, and build lakes from them with `oag run`.

`data` is a folder with `dumps/NAME/{mag,aminer,dblp,truth}` and `bench/`: see docs/development/refitting.md.
"""

import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from zlib import crc32

import pyarrow as pa

from oag.etl.ingest.dumps import find_dump
from oag.etl.link.papers.titles import parse_titles
from oag.etl.normalize.names import MISMATCH, compare_names, parse_name
from oag.etl.sources.aminer import source as aminer
from oag.etl.sources.dblp import source as dblp
from oag.graph.duckdb.file import open_database
from oag.graph.lake.layout import Json, Lake, Snapshot
from tools.affiliations import s2aff_rows

ROOT = Path(__file__).parents[1]
SOURCES = ("mag", "aminer", "dblp")
Labels = dict[str, tuple[str, str]]
"""For each mention, as `source:id#position`, its ambiguous name and its person."""


def build(
    lake: Path,
    dumps: Path,
    until: str,
    sources: Iterable[str] = SOURCES,
    name: str = "only",
    ror: Path | None = None,
    code: Path = ROOT,
) -> Snapshot:
    """Run `oag run` in a subprocess, with the `oag` package that is in the folder `code`, and return the snapshot."""
    flags = [f"--{source}={dumps / source}" for source in sources if (dumps / source).is_dir()]
    flags += [f"--source=csv={dumps / 'csv'}"] if (dumps / "csv").is_dir() else []
    flags += [f"--source=ror={ror}"] if ror else []
    command = [sys.executable, "-m", "oag", "run", f"--lake={lake}", f"--snapshot={name}", f"--until={until}"]
    subprocess.run([*command, *flags], check=True, cwd=code, env=os.environ | {"PYTHONPATH": str(code)})
    return Lake.at(lake).snapshot(name)


@cache
def parse_dumps(lake: Path, dumps: Path) -> list[Path]:
    """Parse the dumps into an empty lake, and return its folders of records."""
    shutil.rmtree(lake, ignore_errors=True)
    build(lake, dumps, "ingest")
    return sorted(lake.glob("parsed/*/records"))


def fetch_dict(snapshot: Snapshot, query: str) -> dict:
    """Run a query with two columns, and return its rows as a dict."""
    with open_database(snapshot) as db:
        return dict(db.execute(query).fetchall())


def write_aminer(folder: Path, papers: Iterable[Json]) -> None:
    """Write papers as an AMiner dump. An unchanged file is left alone, so that it is not parsed again."""
    file, text = folder / "aminer" / "papers.jsonl", "".join(json.dumps(paper) + "\n" for paper in papers)
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.exists() or file.read_text() != text:
        file.write_text(text)


def read_labels(file: Path) -> dict[str, str]:
    """Return the label of each `source:source_id` in a file of labels."""
    with file.open(encoding="utf-8", newline="") as lines:
        return {f"{row['source']}:{row['source_id']}": row["label"] for row in csv.DictReader(lines)}


def acm_records(dumps: Path) -> list[dict[str, str]]:
    """Read the ACM half of the `dblp-acm` set, which is in AMiner's tagged format, as rows of a table."""
    tags = {"id": "#index", "title": "#*", "authors": "#@", "year": "#t", "venue": "#c"}
    blocks = (dumps / "aminer" / "acm.txt").read_text(encoding="utf-8").strip().split("\n\n")
    return [{name: block.partition(tag)[2].partition("\n")[0] for name, tag in tags.items()} for block in blocks]


def is_training_name(name: str) -> bool:
    """Return whether a name of arnetminer-109 is in the half used for fitting. The other half is the test set."""
    return crc32(name.encode()) % 2 == 0


def read_name_set(data: Path, name: str) -> tuple[dict[str, Json], dict[str, dict[str, list[str]]]]:
    """Read a name disambiguation set: its papers by id, and for each name the paper ids of each person."""
    folder = data / "bench" / "name-disambiguation" / name
    papers = json.loads(gzip.decompress((folder / "pub.json.gz").read_bytes()))
    return papers, json.loads((folder / "author.json").read_text(encoding="utf-8"))


def write_name_set(data: Path, name: str, folder: Path, is_wanted: Callable[[Json], bool] = bool) -> Labels:
    """Write a name disambiguation set as an AMiner dump, and find each labelled name in its paper's byline."""
    papers, people = read_name_set(data, name)
    papers = {key: paper for key, paper in papers.items() if is_wanted(paper)}
    write_aminer(folder, papers.values())
    labels = {}
    for block, clusters in people.items():
        target = parse_name(block.replace("_", " "))
        for person, keys in clusters.items():
            for key in filter(papers.__contains__, keys):
                names = [parse_name(author["name"]) for author in papers[key]["authors"]]
                # The author whose name fits best, in either order. Position 0 means that none fits.
                levels = [min(compare_names(target, author), compare_names(target.rotated, author)) for author in names]
                position = levels.index(min(levels)) + 1 if min(levels, default=MISMATCH) < MISMATCH else 0
                labels[f"aminer:{key}#{position}"] = block, f"{block} {person}"
    return labels


def title_key(paper: Json) -> str:
    return title_keys([paper])[0]


def title_keys(papers: Iterable[Json]) -> list[str]:
    """Return each title as the linker normalises it, without spaces."""
    titles = parse_titles(pa.array([paper.get("title") for paper in papers], pa.string()))
    return [words.replace(" ", "") for words in titles.words.to_pylist()]


def write_affiliations(folder: Path, strings: Iterable[str]) -> None:
    """Write each string on a paper of its own, whose id is its number."""
    bylines = enumerate([{"name": "Anonymous", "org": raw}] for raw in strings)
    papers = ({"id": str(n), "title": f"Paper {n}", "year": 2020, "authors": authors} for n, authors in bylines)
    write_aminer(folder, papers)


def write_s2aff_dump(data: Path, folder: Path) -> list[tuple[str, str, set[str]]]:
    """Write each of S2AFF's strings on a paper of its own. Return each one's paper id, split and ROR ids."""
    rows = s2aff_rows(data)
    write_affiliations(folder, [text for text, _, _ in rows])
    return [(str(n), split, {ror for ror in labels if "ror.org" in ror}) for n, (_, split, labels) in enumerate(rows)]


def venue_pairs(data: Path, split: str) -> list[Json]:
    """Return the pairs of names `venue1` and `venue2` in one split of `oag-venue`. A `label` of 1 is a match."""
    file = data / "bench" / "entity-alignment" / "oag-venue" / f"venue_alignment_{split}_pairs.json"
    pairs: list[Json] = json.loads(file.read_text(encoding="utf-8"))
    return pairs


def evaluation_titles(data: Path) -> set[str]:
    """Return the titles in the dumps that the linker is tested on, so that fitting can exclude those papers."""
    titles = set()
    for name in ("vis", "dblp-acm"):
        for source, formats in (("dblp", dblp.FORMATS), ("aminer", aminer.FORMATS)):
            for file in find_dump(source, [data / "dumps" / name / source]).files:
                titles.update(title_keys(formats[file.role].parse(file)))
    return titles


def write_earlier_month(dumps: Path, folder: Path) -> None:
    """Simulate an earlier month: copy the dumps without one record in 20, chosen independently in each source."""

    def is_kept(record: bytes) -> bool:
        return crc32(record) % 20 != 0

    for file in (file for source in SOURCES for file in (dumps / source).rglob("*") if file.is_file()):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        if file.name.startswith("dblp.xml"):
            record = re.compile(rb"<(article|inproceedings)\b.*?</\1>", re.DOTALL)
            content = record.sub(lambda match: match[0] if is_kept(match[0]) else b"", content)
        elif file.name.startswith("Papers") or "aminer" in file.relative_to(dumps).parts:
            content = b"".join(line for line in content.splitlines(keepends=True) if is_kept(line))
        copy = folder / str(file.relative_to(dumps)).removesuffix(".gz")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
