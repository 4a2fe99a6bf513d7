"""Find parsed dumps in a lake's `parsed/` folder, so that unchanged files are not parsed again."""

from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from oag.errors import InputError
from oag.graph.lake.file_fingerprints import DIGEST_CACHE
from oag.graph.lake.layout import MANIFEST, Json, Lake, read_manifest
from oag.graph.lake.locations import Location, sorted_glob
from oag.pipeline.versions import INGEST_CODE, INGEST_LIBRARIES, DumpFingerprints, code_version, digest, without_paths

if TYPE_CHECKING:
    from oag.etl.ingest.dumps import Dump
    from oag.etl.ingest.listing_cache import ListingCache
    from oag.etl.sources.common.parser import EarlierDump


def digest_cache(lake: Lake) -> Location:
    """Return the file that caches the digests of the dumps' files."""
    return lake.root / "work" / DIGEST_CACHE


def listing_cache_file(lake: Lake) -> Location:
    """Return the file that caches the listings of the dumps' archives."""
    return lake.root / "work" / "listings.json"


def listing_cache(lake: Lake) -> "ListingCache":
    """Open the lake's cache of archive listings, for `find_dumps`."""
    from oag.etl.ingest.listing_cache import ListingCache

    return ListingCache(listing_cache_file(lake), code_version(*INGEST_CODE))


def parsed_folder(lake: Lake, source: str, fingerprints: DumpFingerprints) -> Location:
    """Return the folder for a parsed dump. Its name depends on the dump's content and on the parser's code."""
    code = code_version(*INGEST_CODE), list(map(version, INGEST_LIBRARIES))
    return lake.parsed / f"{source}-{digest(without_paths(fingerprints), *code)}"


def find_reusable_parse(lake: Lake, dump: "Dump") -> "EarlierDump | None":
    """Return the earlier parsed dump that has the most bytes of unchanged files in common with `dump`, if any.

    Only a dump that the current code parsed completely is considered.
    """
    from oag.etl.sources.common.parser import ENTRIES, EarlierDump
    from oag.graph.spark.files import count_rows

    # A file is unchanged if it has the same name, content and role.
    new_files = zip(without_paths(dump.fingerprints), dump.files, strict=True)
    new_index = {(*content, file.role): index for index, (content, file) in enumerate(new_files)}
    candidates = []
    for folder in sorted_glob(lake.parsed, f"{dump.source}-*"):
        with suppress(InputError, OSError, ValueError):  # A damaged folder is not reused.
            manifest = read_manifest(folder / MANIFEST)
            if not manifest or folder != parsed_folder(lake, dump.source, manifest["inputs"]):
                continue
            old_files = zip(without_paths(manifest["inputs"]), manifest["files"], strict=True)
            old_keys = [(*content, file["as"]) for content, file in old_files]
            new_to_old = {new_index[key]: index for index, key in enumerate(old_keys) if key in new_index}
            if new_to_old and count_rows(folder / ENTRIES) == manifest[ENTRIES]:
                candidates.append(EarlierDump(folder, new_to_old))
    return max(candidates, key=lambda old: sum(dump.files[i].stored_size for i in old.file_indexes), default=None)


def parsed_dumps(lake: Lake, ingest_result: Json) -> list[Location | None]:
    """Return the folder of each parsed dump that an ingest stage read, or None for one that is no longer there.

    Another version of oag may have parsed it, so a folder is recognised by its manifest and not only by its name.
    """

    def find_folder(source: str, inputs: DumpFingerprints) -> Location | None:
        folders = [parsed_folder(lake, source, inputs), *sorted_glob(lake.parsed, f"{source}-*")]
        return next((path for path in folders if (read_manifest(path / MANIFEST) or {}).get("inputs") == inputs), None)

    return [find_folder(source, counts["inputs"]) for source, counts in ingest_result["sources"].items()]
