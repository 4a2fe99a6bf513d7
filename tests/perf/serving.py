"""Time the pages of `oag serve` while ten visitors use it: `python -m tests.perf.serving LAKE`.

The peer is the same lookups on the snapshot's `oag.duckdb`, by `oag show` and the search macros, one at a time.
"""

import http.client
import shutil
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import median, quantiles
from time import perf_counter, sleep
from urllib.parse import quote

import psutil

import oag
from oag.graph.lake.layout import Lake
from oag.query.show import summarise_entity
from tests.web import serving

VISITORS = 10
REQUESTS_EACH = 130
READING_SECONDS = 1.0
"""The mean pause between a visitor's pages. The benchmark is also run with no pause at all."""
_RANDOM = "ORDER BY hash({}) LIMIT 500"
_PAPERS = _RANDOM.format("paper_id")
_INSTITUTIONS = "(SELECT unnest(affiliation_ids) AS id FROM authorships)"
PAGES = {
    "search by title": f"SELECT array_to_string(words_of(title)[:4], ' ') FROM papers WHERE title != '' {_PAPERS}",
    "search by name": f"SELECT name FROM authors {_RANDOM.format('author_id')}",
    "search by DOI": f"SELECT doi FROM papers WHERE doi IS NOT NULL {_PAPERS}",
    "search for a common word": "SELECT word FROM title_words GROUP BY 1 ORDER BY count(*) DESC LIMIT 20",
    "paper": f"SELECT paper_id FROM papers {_PAPERS}",
    "paper with the most authors": "SELECT paper_id FROM authorships GROUP BY 1 ORDER BY count(*) DESC LIMIT 1",
    "paper with the most citations": "SELECT paper_id FROM papers ORDER BY n_citations DESC LIMIT 1",
    "author": f"SELECT author_id FROM authors {_RANDOM.format('author_id')}",
    "author with the most papers": "SELECT author_id FROM authors ORDER BY n_papers DESC LIMIT 1",
    "affiliation": f"SELECT affiliation_id FROM affiliations {_RANDOM.format('affiliation_id')}",
    "affiliation, the largest": f"SELECT id FROM {_INSTITUTIONS} GROUP BY 1 ORDER BY count(*) DESC LIMIT 1",
    "venue": f"SELECT venue_id FROM venues {_RANDOM.format('venue_id')}",
    "field": f"SELECT field_id FROM fields {_RANDOM.format('field_id')}",
}
"""Each kind of page, with the query for its searches or ids. Visitors ask for all kinds equally often."""


def address(page, value):
    return f"/search?q={quote(value)}" if page.startswith("search") else f"/{page.split()[0].rstrip(',')}/{value}"


def visit(host, values, seed, pause):
    """Request pages as one visitor does, following redirects. Return each page's kind and milliseconds."""
    random, connection, times = Random(seed), http.client.HTTPConnection(host), []
    for page in random.choices(list(values), k=REQUESTS_EACH):
        sleep(min(4, random.expovariate(1 / pause)) if pause else 0)  # The server closes a connection after 5 s.
        path, started = address(page, random.choice(values[page])), perf_counter()
        while path:
            connection.request("GET", path)
            (response := connection.getresponse()).read()
            assert response.status < 400, (path, response.status)
            path = response.getheader("Location")
        times.append((page, 1000 * (perf_counter() - started)))
    return times


def load(host, values, pause):
    by_page = defaultdict(list)
    with ThreadPoolExecutor(VISITORS) as pool:
        for times in pool.map(lambda number: visit(host, values, f"{pause} {number}", pause), range(VISITORS)):
            for page, milliseconds in times:
                by_page[page].append(milliseconds)
    return dict(by_page) | {"all": [time for times in by_page.values() for time in times]}


def peer_time(db, page, values):
    macro = {"search by name": "find_author", "search by DOI": "find_paper"}.get(page, "search_papers")
    times = []
    for value in (values * 3)[:3]:
        started = perf_counter()
        if page.startswith("search"):
            db.execute(f"FROM {macro}(?) LIMIT 10", [value]).fetchall()
        else:
            summarise_entity(db, str(value))
        times.append(1000 * (perf_counter() - started))
    return median(times)


def measure_serving(lake, reindex=True):
    with oag.connect(lake) as db:
        values = {page: [value for (value,) in db.execute(sql).fetchall()] for page, sql in PAGES.items()}
        values = {page: found for page, found in values.items() if found}
        peers = {page: f"{peer_time(db, page, found):.0f}" for page, found in values.items()}
        ((most_authors,),) = db.execute("SELECT max(position) FROM authorships").fetchall()
    snapshot = Lake.at(lake).published()
    folder = Lake.at(lake).web_index(snapshot.name)
    if reindex:
        shutil.rmtree(folder, ignore_errors=True)
    started = perf_counter()
    with serving(lake) as server:
        seconds, size = perf_counter() - started, sum(file.stat().st_size for file in folder.glob("*.duckdb"))
        runs = [load(server.url.removeprefix("http://"), values, pause) for pause in (READING_SECONDS, 0)]
        memory = psutil.Process(server.pid).memory_info().rss
    print(f"\n`oag serve` starts in {seconds:.0f} s. Its index is {size / 2**30:.2f} GiB, ", end="")
    print(f"{size / snapshot.table_bytes:.1f}x the tables. It ends with {memory / 2**30:.2f} GiB of memory.")
    print(f"The longest author list has {most_authors:,} names.\n")
    print(
        "| Page, in ms | Median | 95% | Median, no pauses | 95%, no pauses | `oag.duckdb`, alone |\n" + "|---" * 6 + "|"
    )
    for page in (*values, "all"):
        cells = (f"{median(run[page]):.0f} | {quantiles(run[page], n=20)[-1]:.0f}" for run in runs)
        print(f"| {page} | {' | '.join(cells)} | {peers.get(page, '')} |", flush=True)


if __name__ == "__main__":
    measure_serving(sys.argv[1], reindex="--keep-index" not in sys.argv)
