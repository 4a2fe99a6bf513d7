"""Helpers that write literal rows in the formats of MAG, AMiner and DBLP."""

import json
import os
from html import escape
from random import Random

from oag.etl.ingest.dumps import find_dump
from oag.etl.sources.mag.tables import TABLES


def mag_lines(table, rows, width=None):
    layouts = TABLES[table].layouts
    return "".join(
        "\t".join(str(row.get(name, "")) for name in layouts[width or max(layouts)]) + "\r\n" for row in rows
    )


def write_mag(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in tables.items():
        (folder / f"{table}.txt").write_bytes((rows if isinstance(rows, str) else mag_lines(table, rows)).encode())


def dump_files(source, path):
    return find_dump(source, [path]).files


def damaged(record, count):
    """Return copies of a line, each with a few bytes after the first replaced by junk."""
    random = Random(0)
    junk = [
        *(bytes([code]) for code in b'"{}[]<>&,:;#\\\t\0\xff 0-'),
        b"",
        b"null",
        b"[]",
        b"{}",
        b"1e999",
        b"9" * 30,
        b"\\ud800",
    ]
    places = (random.randrange(1, len(record)) for _ in range(count))
    return [record[:index] + random.choice(junk) + record[index + random.randrange(4) :] for index in places]


def write_aminer(file, papers):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(paper) + "\n" for paper in papers))


def rewrite(file, old, new):
    """Replace text in a file, keeping its size and modification time."""
    stat, content = file.stat(), file.read_bytes()
    assert old in content
    assert len(old) == len(new)
    file.write_bytes(content.replace(old, new))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def dblp_record(key, tag="article", authors=(), **fields):
    """Return the XML of a record. Each author is a name, or a pair of a name and an ORCID."""
    people = (item if isinstance(item, tuple) else (item, "") for item in authors)
    inner = "".join(f'<author orcid="{orcid}">{escape(name)}</author>' for name, orcid in people)
    inner += "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields.items())
    return f'<{tag} key="{key}">{inner}</{tag}>\n'


def write_dblp(file, records):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"<dblp>\n{''.join(records)}</dblp>\n", encoding="utf-8")
