"""Recognise dumps that the lake has built before, so that they are not built or published a second time."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.layout import Json, Lake, Snapshot
from oag.graph.lake.locations import locate
from oag.graph.lake.rollback import recently_withdrawn
from oag.pipeline.settings import Settings
from oag.pipeline.versions import BUILD_CODE, DumpFingerprints, code_version, digest, dump_version

if TYPE_CHECKING:
    from oag.etl.corrections.lines import Correction
    from oag.etl.ingest.dumps import Dump


def find_same_build(lake: Lake, input_digest: str, ignore_code: bool) -> Snapshot | None:
    """Return a snapshot built from the same dumps, corrections, settings and (unless `ignore_code`) code, if any.

    The current snapshot is tried first. The others that count are its children, and those withdrawn since it was
    published.
    """
    withdrawn = recently_withdrawn(lake)
    for snapshot in sorted(lake.history(), key=lambda snapshot: snapshot.name != lake.current()):
        manifest: Json = snapshot.manifest or {}
        is_recent = lake.current() in (snapshot.name, manifest["parent"]) or snapshot in withdrawn
        is_same = manifest["inputs"] == input_digest and (ignore_code or manifest["code"] == code_version(*BUILD_CODE))
        if is_recent and is_same:
            return snapshot
    return None


def find_build_by_file_times(
    lake: Lake, named: Snapshot | None, dumps: Sequence["Dump"], corrections: Sequence["Correction"], settings: Settings
) -> Snapshot | None:
    """Return the snapshot that release 8b17508 built from these dumps, if any. If `named` is given, only it is tried.

    That release computed the input digest from the files' paths, sizes and times, not from their content. A rewritten
    file can keep all three, so no file's change time may be later than the snapshot's publication.
    """
    stats = {path: path.stat() for dump in dumps for path in dump.locations}

    def old_fingerprints(dump: "Dump") -> DumpFingerprints:
        """Return (path, name, size, modification time) for each file of the dump, as release 8b17508 hashed them."""
        files = zip(dump.locations, dump.files, strict=True)
        return [(str(path), file.name, stats[path].st_size, stats[path].st_mtime_ns) for path, file in files]

    lines = sorted((line.action, line.kind, str(line.left), str(line.right)) for line in corrections)
    input_digest = digest([(dump.source, old_fingerprints(dump)) for dump in dumps], lines, asdict(settings.merge))
    snapshot = named or find_same_build(lake, input_digest, ignore_code=True)
    if not snapshot or (manifest := snapshot.manifest or {})["inputs"] != input_digest:
        return None
    last_change = max(getattr(stat, "st_ctime_ns", 0) for stat in stats.values()) // 10**9
    return snapshot if last_change <= datetime.fromisoformat(manifest["published"]).timestamp() else None


def refuse_withdrawn_dumps(
    lake: Lake, dumps: Sequence["Dump"], corrections: Sequence["Correction"], is_from_landing: bool
) -> None:
    """Refuse a build that would bring back the fault of a withdrawn (rolled-back) snapshot.

    For example, June's MAG was bad, and July's build has a new DBLP but the same MAG.

    The suspect dumps are those that were new in the withdrawn snapshot. The fault counts as dealt with if the
    corrections have changed, or if one of those dumps was taken away. In a landing folder, a dump that is merely
    superseded by a newer delivery has not been taken away. A curator's later decision is not a change, because it was
    not made with the fault in mind.
    """
    from oag.etl.corrections.stored import load_corrections

    versions = {dump.source: dump_version(dump) for dump in dumps}
    paths = {str(path) for dump in dumps for path in dump.locations}
    for snapshot in recently_withdrawn(lake):
        trusted = {dump["version"] for dump in _recorded_dumps(lake.published()).values()}
        suspect = {source: dump for source, dump in _recorded_dumps(snapshot).items() if dump["version"] not in trusted}
        repeated = sorted(source for source, dump in suspect.items() if versions.get(source) == dump["version"])
        superseded = [
            source
            for source, dump in suspect.items()
            if is_from_landing and dump["file"] not in paths and locate(dump["file"]).exists()
        ]
        applied = load_corrections(snapshot.path)
        decided = {line.decision for line in applied}
        compared = {line.key for line in corrections if not line.decision or line.decision in decided}
        same_corrections = compared == {line.key for line in applied}
        if repeated and suspect.keys() == {*repeated, *superseded} and same_corrections:
            raise InputError(
                f"snapshot {snapshot.name} was rolled back, and this build has its dumps of {', '.join(repeated)} "
                "again: remove the bad delivery, or if none was at fault, name the build with --snapshot"
            )


def _recorded_dumps(snapshot: Snapshot) -> Json:
    """Return the `version` and first `file` of each source's dump. Release 8b17508 did not record them."""
    return dict((snapshot.manifest or {}).get("dumps", {}))
