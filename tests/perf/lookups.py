"""Time lookups in a lake's snapshot, beside a scan with no index: `python -m tests.perf.lookups LAKE`."""

import subprocess
import sys
from functools import partial
from statistics import median
from time import perf_counter

import oag

SAMPLE = """
    SELECT paper_id, doi, array_to_string(words_of(title)[:4], ' ') FROM papers
    WHERE doi IS NOT NULL AND length(title) > 30 ORDER BY hash(paper_id) LIMIT 50"""
LOOKUPS = {
    "by id": (0, "FROM find_paper(?)", None),
    "by DOI": (1, "FROM find_paper(?)", "SELECT paper_id, title FROM papers WHERE doi = ?"),
    "by title": (
        2,
        "FROM search_papers(?) LIMIT 10",
        "SELECT paper_id, title FROM papers WHERE list_has_all(words_of(title), words_of(?)) LIMIT 10",
    ),
}
"""Which of the sample's values is asked for, our query, and the scan."""


def timed(job, arguments):
    times = []
    for one in arguments:
        started = perf_counter()
        job(one)
        times.append(1000 * (perf_counter() - started))
    return f"{median(times):,.0f} and {max(times):,.0f} ms"


def lookups(lake):
    def ask(query, value):
        return db.execute(query, [value]).fetchall()

    def launch(arguments):
        subprocess.run([sys.executable, "-m", "oag", *arguments], check=True, capture_output=True)

    with oag.connect(lake) as db:
        sample = db.execute(SAMPLE).fetchall()
    lines = []
    for name, (column, query, scan) in LOOKUPS.items() if sample else ():
        values = [row[column] for row in sample]
        with oag.connect(lake) as db:
            lines.append(f"{name} {timed(partial(ask, query), values)}")
            if scan:
                lines[-1] += f" (a scan {timed(partial(ask, scan), values[:5])})"
    for command in (["--help"], ["sql", f"--lake={lake}", "FROM papers LIMIT 5"]):
        lines.append(f"`oag {command[0]}` {timed(launch, [command] * 5)}")
    return "; ".join(lines)


if __name__ == "__main__":
    print(lookups(sys.argv[1]))
