"""Find the files of each source's dump, and give each file its role.

A file's role is the name of its format or table, such as `xml` or `PaperReferences`. It selects the file's parser.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from oag.errors import InputError
from oag.etl.ingest.completeness import Fault, faults_in_files
from oag.etl.ingest.file_listing import list_stored_files, preview_files
from oag.etl.ingest.listing_cache import DetectedFile, ListingCache
from oag.etl.io.files import DumpFile, report_unreadable
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.signatures import UNMISTAKABLE, other_source
from oag.etl.sources.oag import file_types, halves
from oag.graph.lake.file_fingerprints import content_digests
from oag.graph.lake.inventory import READY_MARKER
from oag.graph.lake.locations import Location
from oag.progress import info

SOURCES_WITH_FLAG = ("mag", "aminer", "dblp")
"""The sources that have a flag of their own, such as `--mag`. The others are given with `--source`."""
OTHER_HALF = {"mag": "aminer", "aminer": "mag"}
"""OAG has a MAG half and an AMiner half. Their JSON has the same keys, so only their readers can distinguish them."""


@dataclass(frozen=True)
class Dump:
    """The files of one release of a source: `files` are in a known format and are parsed, and `ignored` are not."""

    source: str
    files: Sequence[DumpFile]
    ignored: Sequence[DumpFile]
    digests: Mapping[Location, str] = field(default_factory=dict, repr=False)
    """The content digest of each stored file. If this is empty, the digests are computed when they are needed."""

    @cached_property
    def locations(self) -> list[Location]:
        """The resolved location of each file, or of the archive that contains it."""
        return [_storage_path(file).resolve() for file in self.files]

    @cached_property
    def fingerprints(self) -> list[tuple[str, str, int, str, str]]:
        """The `(location, name, size, content digest, format name)` of each file, to tell whether it has changed.

        The parsed result depends on all of these but the location, so a dump that has only moved is not parsed again.
        """
        digests = self.digests or content_digests(set(self.locations))
        pairs = zip(self.locations, self.files, strict=True)
        return [(str(location), file.name, file.stored_size, digests[location], file.role) for location, file in pairs]

    @cached_property
    def faults(self) -> list[Fault]:
        """The signs of an incomplete dump that can be seen without parsing it."""
        return faults_in_files(self.source, self.files, self.ignored)

    @property
    def size(self) -> int:
        """The estimated size of the files' text, in bytes."""
        return sum(file.size for file in self.files)


def find_dumps(
    sources: Mapping[str, Sequence[Location]], settings: IngestSettings | None = None, cache: ListingCache | None = None
) -> list[Dump]:
    """Return the dump of each source, given the paths of each source.

    The AMiner dump is left out if all its files turn out to be MAG's half of OAG.
    """
    if not sources:
        raise InputError("no dumps were given: name at least one with --mag, --aminer, --dblp or --source")
    dumps = {source: find_dump(source, paths, settings, cache) for source, paths in sorted(sources.items())}
    if cache:
        cache.save()
    if "mag" in dumps and "aminer" in dumps:
        dumps["mag"], dumps["aminer"] = _separate_halves(dumps["mag"], dumps["aminer"])
    return [dump for source, dump in dumps.items() if dump.files or source != "aminer"]


def with_digests(dumps: Sequence[Dump], cache: Location) -> list[Dump]:
    """Return the dumps with their `digests` filled in, using `cache` for files that have not changed."""
    digests = content_digests({location for dump in dumps for location in dump.locations}, cache)
    return [replace(dump, digests=digests) for dump in dumps]


def find_dump(
    source: str, paths: Sequence[Location], settings: IngestSettings | None = None, cache: ListingCache | None = None
) -> Dump:
    """Return the dump that `paths` contain. A file that several of the paths lead to is listed once."""
    if source not in SOURCES:
        raise InputError(f"there is no source called {source!r}: choose from {', '.join(SOURCES)}")
    unique: dict[object, DumpFile] = {}  # By resolved location, or by position in a resolved archive.
    for path in sorted(set(paths), key=str):
        for file in _files_with_roles(source, path, cache):
            location = _storage_path(file).resolve()
            unique.setdefault(replace(file.storage, path=location) if file.storage else location, file)
    files = sorted(unique.values(), key=lambda file: (file.name, str(file.path)))
    if assign_roles := SOURCES[source].assign_roles:
        files = list(assign_roles(files, settings or IngestSettings()))
    ignored = [file for file in files if not file.role and not READY_MARKER.fullmatch(file.path.name)]
    return Dump(source, [file for file in files if file.role], ignored)


def _separate_halves(mag: Dump, aminer: Dump) -> tuple[Dump, Dump]:
    """Return the MAG and AMiner dumps, after moving MAG's OAG files from the second to the first to read them once."""
    mag_files, aminer_files = halves.divide_files(mag.files, aminer.files)
    if aminer.files and not aminer_files:
        info("  --aminer names only MAG's half of OAG, which is read once, as mag")
        mag_paths = {file.path for file in (*mag.files, *mag.ignored)}
        mag = replace(mag, ignored=[*mag.ignored, *(file for file in aminer.ignored if file.path not in mag_paths)])
    not_read = [replace(file, role="") for file in aminer.files if file not in aminer_files]
    return replace(mag, files=mag_files), replace(aminer, files=aminer_files, ignored=[*aminer.ignored, *not_read])


def _storage_path(file: DumpFile) -> Location:
    """Return the path of the file, or of the archive that contains it."""
    return file.storage.path if file.storage else file.path


def _files_with_roles(source: str, path: Location, cache: ListingCache | None) -> list[DumpFile]:
    """Return the files under `path`, with `role` set to the format of each that is `source`'s. Raise if none is."""
    detected: list[DetectedFile] = []
    for stored in list_stored_files(path):
        detect = partial(_detect_roles, source, stored, is_given_by_user=stored.path == path)
        detected += cache.list_files(source, stored, detect) if cache else detect()
    files, paper_formats = [found.file for found in detected], SOURCES[source].paper_formats
    # `--aminer` accepts any OAG JSON. It ignores the MAG half only if the path also contains AMiner's own papers.
    has_mag_papers = any(found.mag_role in paper_formats for found in detected)
    if has_mag_papers and not any(file.role in paper_formats for file in files):
        return [replace(file, role=mag_role or file.role) for file, _, mag_role in detected]
    if not any(file.role for file in files):
        foreign = next(((file.path, owner) for file, owner, _ in detected if owner), None)
        raise InputError(_explain_no_files(source, path, files, foreign))
    return files


def _detect_roles(source: str, stored: DumpFile, is_given_by_user: bool) -> list[DetectedFile]:
    """Detect the format of a stored file or, if it is an archive, of each of its members."""
    detected = []
    for file in preview_files(stored, is_given_by_user):
        role = owner = mag_role = None
        if file.preview is not None:
            with report_unreadable(file.path):
                role, owner = _role_or_owner(file, source)
                mag_role = file_types.role_of(file, "mag") if (source, owner) == ("aminer", "mag") else None
        detected.append(DetectedFile(replace(file, role=role or "", preview=None), owner, mag_role))
    return detected


def _explain_no_files(source: str, path: Location, files: list[DumpFile], foreign: tuple[Location, str] | None) -> str:
    """Say why none of `files` belongs to `source`. `foreign` is the path and source of another source's file."""
    title, expected = SOURCES[source].title, SOURCES[source].expected
    if foreign:
        file_path, owner = foreign
        remedy = f"give it with {_flag(owner)}, not {_flag(source)}"
        return f"{file_path} is a file of {SOURCES[owner].title}, not of {title}: {remedy}"
    if packed := next((file for file in files if file.is_unsupported), None):
        return f"{packed.path}: oag cannot read this kind of packing, or an archive in an archive: unpack it first"
    if not files:
        return f"{path} is empty: expected {expected} of {title}"
    names = ", ".join(file.name for file in files[:3]) + (", …" if len(files) > 3 else "")
    return f"{path} contains no {title} file: expected {expected}, but found {names}"


def _role_or_owner(file: DumpFile, source: str) -> tuple[str | None, str | None]:
    """Return `(format name, None)` for a file of `source`, `(None, its source)` for another's, or else two Nones."""
    head, other_half = file.head(), OTHER_HALF.get(source)
    suspect = other_source(head, source)
    if suspect in UNMISTAKABLE:
        return None, suspect
    if suspect and suspect != other_half:  # The signature is only a hint, so that source's reader must confirm it.
        for owner in filter(None, (suspect, OTHER_HALF.get(suspect))):
            if _recognises(owner, file):
                return None, owner
    if role := SOURCES[source].role_of(file):
        return role, None
    may_be_oag = suspect == other_half or head.lstrip().startswith(("{", "["))
    return None, (other_half if other_half and may_be_oag and _recognises(other_half, file) else None)


def _recognises(source: str, file: DumpFile) -> bool:
    """Return whether `source` recognises the file as its own, even if only to refuse it with an error."""
    try:
        return bool(SOURCES[source].role_of(file))
    except InputError:
        return True


def _flag(source: str) -> str:
    """Return the command-line flag that gives a path to `source`."""
    return f"--{source}" if source in SOURCES_WITH_FLAG else f"--source {source}=PATH"
