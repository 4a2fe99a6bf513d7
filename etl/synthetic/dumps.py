"""Write the synthetic dumps, a paper at a time."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TextIO

from oag.etl.synthetic.printers import Aminer, Dblp, Mag
from oag.etl.synthetic.world import World

PRINTERS: dict[str, type[Mag | Aminer | Dblp]] = {"mag": Mag, "aminer": Aminer, "dblp": Dblp}


def write_dumps(folder: Path, works: int, seed: int = 0, share: float = 1.0, since: int = 0) -> dict[str, int]:
    """Write `mag/`, `aminer/`, `dblp/` and `truth/` under `folder`, and return each source's number of records.

    With a `share` below 1, only the earliest works are written: the same dumps as they were some months before.
    Above 1, later works are added. Those numbered below `since` are left out.
    """
    world, records = World(works, seed), Counter[str]()
    with ExitStack() as stack:
        files: dict[tuple[str, str], TextIO] = {}

        def write(part: str, name: str, text: str) -> None:
            if (part, name) not in files:
                (folder / part / name).parent.mkdir(parents=True, exist_ok=True)
                files[part, name] = stack.enter_context((folder / part / name).open("w", encoding="utf-8", newline=""))
            files[part, name].write(text)

        printers = {source: printer(world, partial(write, source)) for source, printer in PRINTERS.items()}
        for name in ("papers", "families", "authors"):
            write("truth", f"{name}.csv", "source,source_id,label\n")
        for paper in (paper for work in range(since, round(works * share)) for paper in world.papers(work)):
            random = world.random("printing", paper.number)
            for source in [source for source, one in printers.items() if random.random() < one.coverage] or ["mag"]:
                for key, byline in printers[source].print(paper, random):
                    records[source] += 1
                    write("truth", "papers.csv", f"{source},{key},{paper.number}\n")
                    write("truth", "families.csv", f"{source},{key},{paper.family}\n")
                    for position, person in enumerate(byline, 1):
                        write("truth", "authors.csv", f"{source},{key}#{position},{person.number}\n")
        for printer in printers.values():
            printer.close()
    return {source: records[source] for source in PRINTERS}
