"""Leave the lake as it was when a run's dumps are refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from oag.errors import InputError
from oag.graph.lake.layout import Lake
from oag.graph.lake.locations import Location, remove_if_empty, remove_tree, replace_text, sorted_glob
from oag.pipeline.parsed import digest_cache, listing_cache_file
from oag.pipeline.runs import RUN_FILE


@contextmanager
def undo_if_refused(lake: Lake) -> Iterator[None]:
    """If the block raises `InputError`, remove the folders that it added, and restore the manifests that it changed.

    The block opens a run and ingests its dumps. The caller must hold the build lock.
    """
    work, spark_scratch = lake.root / "work", lake.scratch / "spark"
    run_folders = [file.parent for file in sorted_glob(work, f"*/{RUN_FILE}")]
    unfinished = [folder for folder in run_folders if not lake.snapshot(folder.name).manifest]

    def list_entries() -> set[Location]:
        """Return the files and folders directly under the lake's `work` and `parsed` folders."""
        return {*sorted_glob(work, "*"), *sorted_glob(lake.parsed, "*")}

    def list_manifests() -> set[Location]:
        """Return the JSON files that a run may change: those of unpublished runs, and the caches about dumps."""
        files = {digest_cache(lake), listing_cache_file(lake)}
        files.update(file for folder in unfinished for file in sorted_glob(folder, "*.json"))
        return {file for file in files if file.is_file()}

    absent_folders = [folder for folder in (work, lake.parsed, spark_scratch, lake.scratch) if not folder.exists()]
    old_entries, old_manifests = list_entries(), {file: file.read_text(encoding="utf-8") for file in list_manifests()}
    try:
        yield
    except InputError:
        lake.confirm_locks()
        if spark_scratch.exists():
            from oag.graph.spark.session import stop_spark

            stop_spark(spark_scratch)
        for folder in list_entries() - old_entries:
            remove_tree(folder)
        for file in list_manifests() - set(old_manifests):
            file.unlink()
        for file, text in old_manifests.items():
            if not file.is_file() or file.read_text(encoding="utf-8") != text:
                replace_text(file, text)
        for folder in absent_folders:
            remove_if_empty(folder)
        raise
