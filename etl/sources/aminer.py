"""AMiner, whose two formats are told apart by their content."""

import re
from collections.abc import Sequence
from pathlib import Path

from pyspark.sql import SparkSession

from etl.sources import aminer_json, aminer_tagged
from etl.sources.entries import PAPER, Parsed, Parser, Source, parse_files
from etl.sources.files import DumpFile, refuse_wide_text
from graph.errors import InputError

PARSERS: dict[str, Parser] = {"json": aminer_json.parse, "tagged": aminer_tagged.parse}
_DOCUMENT = re.compile(r"(?:readme|licen[cs]e|changelog|manifest).*|.*\.(?:md|html?|pdf|py|sh|md5|sha\d*)")
_ONE_TO_A_LINE = re.compile(r'^[\[,]?\s*\{\s*".*\}\s*[,\]]?\s*$|^[\[,]?\s*\{\s*".{10000}', re.MULTILINE)
_SPREAD_OUT = re.compile(r'\s*(?:\[\s*)?\{[ \t]*\n\s*"|\s*\[\s*\{.*\}\s*,\s*\{.*\}\s*\]\s*$')


def role_of(file: DumpFile) -> str | None:
    if _DOCUMENT.fullmatch(file.plain_name):
        return None
    head = file.head()
    if re.search(r"^\s*#(?:\*|index)", head, re.MULTILINE | re.IGNORECASE):
        return "tagged"
    if _SPREAD_OUT.match(head) or (head.startswith("[{") and "\n" not in head.strip()):
        raise InputError(f"{file.path}: the JSON must have one record on each line; `jq -c '.[]'` rewrites an array so")
    if _ONE_TO_A_LINE.search(head) or head.lstrip().startswith("{"):
        return "json"
    if file.plain_name.endswith((".txt", ".json", ".jsonl")):
        refuse_wide_text(file, head)
    return "json" if file.plain_name.endswith((".json", ".jsonl")) else None


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Path) -> Parsed:
    return Parsed(parse_files(spark, files, PARSERS, PAPER, scratch / "entries"))


AMINER = Source("AMiner", "JSON lines or tagged text", role_of, read)
