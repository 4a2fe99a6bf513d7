"""Write the synthetic dumps and their ground truth, one paper at a time."""

from collections import Counter
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TextIO

from oag.etl.synthetic.world import World
from oag.etl.synthetic.writers import AminerWriter, DblpWriter, MagWriter, Writer

WRITERS: dict[str, type[Writer]] = {"mag": MagWriter, "aminer": AminerWriter, "dblp": DblpWriter}


def write_dumps(folder: Path, works: int, seed: int = 0, share: float = 1.0, since: int = 0) -> dict[str, int]:
    """Write `mag/`, `aminer/`, `dblp/` and `truth/` under `folder`, and return each source's number of records.

    A `share` below 1 writes only the earliest works, which gives the same dumps as they were some months earlier. A
    `share` above 1 adds later works. Works numbered below `since` are left out.
    """
    world, records = World(works, seed), Counter[str]()
    with ExitStack() as stack:

        @cache
        def open_once(subfolder: str, name: str) -> TextIO:
            """Create a file and its folder on first use, and return the same open stream from then on."""
            (path := folder / subfolder / name).parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(path.open("w", encoding="utf-8", newline=""))

        def write(subfolder: str, name: str, text: str) -> None:
            open_once(subfolder, name).write(text)

        writers = {source: writer(world, partial(write, source)) for source, writer in WRITERS.items()}
        for name in ("papers", "families", "authors"):
            write("truth", f"{name}.csv", "source,source_id,label\n")
        for paper in (paper for work in range(since, round(works * share)) for paper in world.papers(work)):
            random = world.random("printing", paper.number)
            sources = [source for source, writer in writers.items() if random.random() < writer.coverage]
            for source in sources or ["mag"]:
                for source_id, byline in writers[source].write_paper(paper, random):
                    records[source] += 1
                    write("truth", "papers.csv", f"{source},{source_id},{paper.number}\n")
                    write("truth", "families.csv", f"{source},{source_id},{paper.family}\n")
                    for position, person in enumerate(byline, 1):
                        write("truth", "authors.csv", f"{source},{source_id}#{position},{person.number}\n")
        for writer in writers.values():
            writer.close()
    return {source: records[source] for source in WRITERS}
