"""Finding parsed dumps in a lake."""

from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import DIGESTS
from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest
from oag.graph.lake.locations import Location, matching
from oag.pipeline.versions import INGEST_CODE, INGEST_DATA, Stamps, code_version, content_of, digest

if TYPE_CHECKING:
    from oag.etl.ingest.dumps import Dump
    from oag.etl.sources.common.parser import Earlier


def digest_cache(lake: Lake) -> Location:
    return lake.root / "work" / DIGESTS


def parsed_folder(lake: Lake, source: str, stamps: Stamps) -> Location:
    code = code_version(*INGEST_CODE), list(map(version, INGEST_DATA))
    return lake.parsed / f"{source}-{digest(content_of(stamps), *code)}"


def nearest_parsed(lake: Lake, dump: "Dump") -> "Earlier | None":
    """Of the whole dumps that this code has parsed, the one that has most of this one's bytes in unchanged files."""
    from oag.etl.sources.common.parser import ENTRIES, Earlier
    from oag.graph.spark import count_rows

    now = {(*stamp[1:], file.role): at for at, (stamp, file) in enumerate(zip(dump.stamps, dump.files, strict=True))}
    found = []
    for folder in matching(lake.parsed, f"{dump.source}-*"):
        with suppress(InputError, OSError, ValueError):  # What is damaged is parsed again.
            account = read_manifest(folder / MANIFEST)
            if not account or folder != parsed_folder(lake, dump.source, account["inputs"]):
                continue
            then = [(*stamp[1:], file["as"]) for stamp, file in zip(account["inputs"], account["files"], strict=True)]
            numbers = {now[one]: at for at, one in enumerate(then) if one in now}
            if numbers and count_rows(folder / ENTRIES) == account[ENTRIES]:
                found.append(Earlier(folder, numbers))
    return max(found, key=lambda one: sum(dump.files[at].stored_size for at in one.numbers), default=None)


def parsed_dumps(lake: Lake, ingested: Json) -> list[Location | None]:
    """Each ingested source's parsed dump, by this release or an earlier one, if it is still there."""

    def found(source: str, stamps: Stamps) -> Location | None:
        folders = [parsed_folder(lake, source, stamps), *matching(lake.parsed, f"{source}-*")]
        return next((one for one in folders if (read_manifest(one / MANIFEST) or {}).get("inputs") == stamps), None)

    return [found(source, one["inputs"]) for source, one in ingested["sources"].items()]
