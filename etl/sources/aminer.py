"""AMiner, whose formats are told apart by their content."""

import re
from collections.abc import Sequence
from pathlib import Path

from pyspark.sql import SparkSession

from etl.sources import aminer_json, aminer_tagged, json_arrays
from etl.sources.entries import PAPER, Parsed, Source, parse_files
from etl.sources.files import DumpFile, refuse_wide_text
from etl.sources.pieces import Format

FORMATS = {
    "json": Format(aminer_json.parse),
    "array": Format(aminer_json.parse_array, json_arrays.last_cut, lone_return_ends_line=False),
    "tagged": Format(aminer_tagged.parse, aminer_tagged.last_cut),
}
_DOCUMENT = re.compile(r"(?:readme|licen[cs]e|changelog|manifest).*|.*\.(?:md|html?|pdf|py|sh|md5|sha\d*)")
_ONE_TO_A_LINE = re.compile(r'^[\[,]?\s*\{\s*".*\}\s*[,\]]?\s*$|^[\[,]?\s*\{\s*".{10000}', re.MULTILINE)
_SPREAD_OUT = re.compile(r'\s*(?:\[\s*)?\{[ \t]*\n\s*"|\s*\[\s*\{.*\}\s*,\s*\{.*\}\s*\]\s*$')


def role_of(file: DumpFile) -> str | None:
    if _DOCUMENT.fullmatch(file.plain_name):
        return None
    head = file.head()
    if re.search(r"^\s*#(?:\*|index)", head, re.MULTILINE | re.IGNORECASE):
        return "tagged"
    if _SPREAD_OUT.match(head) or re.fullmatch(r"\s*\[\s*\{[^\n]*\s*", head):
        return "array"
    if _ONE_TO_A_LINE.search(head) or head.lstrip().startswith("{"):
        return "json"
    if file.plain_name.endswith((".txt", ".json", ".jsonl")):
        refuse_wide_text(file, head)
    return "json" if file.plain_name.endswith((".json", ".jsonl")) else None


def read(spark: SparkSession, files: Sequence[DumpFile], scratch: Path) -> Parsed:
    return Parsed(parse_files(spark, files, FORMATS, PAPER, scratch / "entries"))


AMINER = Source("AMiner", "JSON or tagged text", role_of, read, FORMATS)
