"""A run whose dumps are refused leaves the lake as it found it."""

from collections.abc import Iterator
from contextlib import contextmanager

from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import Location, matching, remove_if_empty, remove_tree, replace_text
from oag.pipeline.parsed import digest_cache
from oag.pipeline.runs import RUN


@contextmanager
def undone_if_refused(lake: Lake) -> Iterator[None]:
    """For the only builder in the lake, around the opening of its run and the ingest stage."""
    runs, sparks = lake.root / "work", lake.scratch / "spark"
    absent = [folder for folder in (runs, lake.parsed, sparks, lake.scratch) if not folder.exists()]
    before = {*matching(runs, "*"), *matching(lake.parsed, "*")}
    unfinished = [file.parent for file in matching(runs, f"*/{RUN}") if not lake.snapshot(file.parent.name).manifest]

    def files() -> set[Location]:
        found = {digest_cache(lake), *(file for run in unfinished for file in matching(run, "*.json"))}
        return {file for file in found if file.is_file()}

    manifests = {file: file.read_text(encoding="utf-8") for file in files()}
    try:
        yield
    except InputError:
        lake.confirm()
        if sparks.exists():
            from oag.graph.spark import stop

            stop(sparks)
        for folder in {*matching(runs, "*"), *matching(lake.parsed, "*")} - before:
            remove_tree(folder)
        for file in files() - set(manifests):
            file.unlink()
        for file, text in manifests.items():
            if not file.is_file() or file.read_text(encoding="utf-8") != text:
                replace_text(file, text)
        for folder in absent:
            remove_if_empty(folder)
        raise
