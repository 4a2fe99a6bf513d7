"""Whether a lake has built these dumps before, and what came of it."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import locate
from oag.graph.lake.rollback import withdrawn_since
from oag.pipeline.settings import Settings
from oag.pipeline.versions import BUILD_CODE, Stamps, code_version, digest, dump_version

if TYPE_CHECKING:
    from oag.etl.corrections.lines import Correction
    from oag.etl.ingest.dumps import Dump


def built_before(lake: Lake, inputs: str, with_any_code: bool) -> Snapshot | None:
    """The current snapshot, or else one that was built on it, if building again would give the same."""
    withdrawn = withdrawn_since(lake)
    for snapshot in sorted(lake.history(), key=lambda one: one.name != lake.current()):
        manifest: Json = snapshot.manifest or {}
        is_latest = lake.current() in (snapshot.name, manifest["parent"]) or snapshot in withdrawn
        is_alike = manifest["inputs"] == inputs and (with_any_code or manifest["code"] == code_version(*BUILD_CODE))
        if is_latest and is_alike:
            return snapshot
    return None


def built_by_times(
    lake: Lake, named: Snapshot | None, dumps: Sequence["Dump"], corrections: Sequence["Correction"], settings: Settings
) -> Snapshot | None:
    """The snapshot of these dumps, if its manifest knows them by their paths, sizes and times, as 0.1.0 wrote it."""
    stats = {place: place.stat() for dump in dumps for place in dump.places}

    def stamps(dump: "Dump") -> Stamps:
        found = zip(dump.places, dump.files, strict=True)
        return [(str(place), file.name, stats[place].st_size, stats[place].st_mtime_ns) for place, file in found]

    lines = sorted((one.action, one.kind, str(one.left), str(one.right)) for one in corrections)
    inputs = digest([(dump.source, stamps(dump)) for dump in dumps], lines, asdict(settings.merge))
    snapshot = named or built_before(lake, inputs, with_any_code=True)
    if not snapshot or (manifest := snapshot.manifest or {})["inputs"] != inputs or "published" not in manifest:
        return None
    changed = max(getattr(stat, "st_ctime_ns", 0) for stat in stats.values()) // 10**9
    return snapshot if changed <= datetime.fromisoformat(manifest["published"]).timestamp() else None


def refuse_withdrawn_dumps(
    lake: Lake, dumps: Sequence["Dump"], corrections: Sequence["Correction"], is_from_landing: bool
) -> None:
    """Whatever was wrong with a snapshot that was rolled back must not return with another source's news.

    The operator has dealt with it if a correction has changed, or one of that snapshot's new dumps was taken away.
    In a landing folder, a newer delivery beside it shows no such thing.
    """
    from oag.etl.corrections.stored import load_corrections

    versions = {dump.source: dump_version(dump) for dump in dumps}
    for snapshot in withdrawn_since(lake):
        sound = {one["version"] for one in (lake.published().manifest or {}).get("dumps", {}).values()}
        listed = (snapshot.manifest or {}).get("dumps", {})
        brought = {source: one for source, one in listed.items() if one["version"] not in sound}
        again = sorted(source for source, one in brought.items() if versions.get(source) == one["version"])
        superseded = [
            source
            for source, one in brought.items()
            if is_from_landing and one["file"] not in _files(dumps) and locate(one["file"]).exists()
        ]
        has_same_lines = set(map(str, corrections)) == set(map(str, load_corrections(snapshot.path)))
        if again and brought.keys() == {*again, *superseded} and has_same_lines:
            raise InputError(
                f"snapshot {snapshot.name} was rolled back, and this build has its dumps of {', '.join(again)} again: "
                "remove the bad delivery, or if none was at fault, name the build with --snapshot"
            )


def _files(dumps: Sequence["Dump"]) -> set[str]:
    return {str(place) for dump in dumps for place in dump.places}
