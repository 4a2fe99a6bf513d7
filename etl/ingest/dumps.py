"""The files of one delivery of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from oag.errors import InputError
from oag.etl.ingest.completeness import Fault, faults_in_files
from oag.etl.io.discovery import files_under
from oag.etl.io.files import DumpFile, naming
from oag.etl.sources.catalogue import SOURCES
from oag.etl.sources.common.settings import IngestSettings
from oag.etl.sources.common.signatures import UNMISTAKABLE, other_source
from oag.etl.sources.oag import file_types, halves
from oag.graph.lake.file_fingerprints import content_digests
from oag.graph.lake.inventory import MARKER
from oag.graph.lake.locations import Location
from oag.progress import note

OWN_FLAGS = ("mag", "aminer", "dblp")
OTHER_HALF = {"mag": "aminer", "aminer": "mag"}
"""OAG's halves have the same keys, and their readers tell them apart."""


@dataclass(frozen=True)
class Dump:
    source: str
    files: Sequence[DumpFile]
    ignored: Sequence[DumpFile]
    digests: Mapping[Location, str] = field(default_factory=dict, repr=False)
    """Of its `places`, where they are known already."""

    @cached_property
    def places(self) -> list[Location]:
        """Where each file, or its archive, is stored."""
        return [_stored_at(file).resolve() for file in self.files]

    @cached_property
    def stamps(self) -> list[tuple[str, str, int, str, str]]:
        """Each file's place, name, size, digest and role. All but the place decide what is parsed."""
        digests = self.digests or content_digests(set(self.places))
        found = zip(self.places, self.files, strict=True)
        return [(str(place), file.name, file.stored_size, digests[place], file.role) for place, file in found]

    @cached_property
    def faults(self) -> list[Fault]:
        """What shows it to be incomplete before it is parsed."""
        return faults_in_files(self.source, self.files, self.ignored)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def find_dumps(sources: Mapping[str, Sequence[Location]], settings: IngestSettings | None = None) -> list[Dump]:
    if not sources:
        raise InputError("no dumps were given: name at least one with --mag, --aminer, --dblp or --source")
    dumps = {source: find_dump(source, paths, settings) for source, paths in sorted(sources.items())}
    if "mag" in dumps and "aminer" in dumps:
        dumps["mag"], dumps["aminer"] = _with_own_halves(dumps["mag"], dumps["aminer"])
    return [dump for source, dump in dumps.items() if dump.files or source != "aminer"]


def with_digests(dumps: Sequence[Dump], cache: Location) -> list[Dump]:
    digests = content_digests({place for dump in dumps for place in dump.places}, cache)
    return [replace(dump, digests=digests) for dump in dumps]


def find_dump(source: str, paths: Sequence[Location], settings: IngestSettings | None = None) -> Dump:
    """A file that is reached twice counts once."""
    if source not in SOURCES:
        raise InputError(f"there is no source called {source!r}: choose from {', '.join(SOURCES)}")
    found: dict[object, DumpFile] = {}
    for path in sorted(set(paths), key=str):
        for file in _recognised(source, path):
            place = _stored_at(file).resolve()
            found.setdefault(replace(file.holder, path=place) if file.holder else place, file)
    files = sorted(found.values(), key=lambda file: (file.name, str(file.path)))
    if chosen := SOURCES[source].chosen:
        files = list(chosen(files, settings or IngestSettings()))
    ignored = [file for file in files if not file.role and not MARKER.fullmatch(file.path.name)]
    return Dump(source, [file for file in files if file.role], ignored)


def _with_own_halves(mag: Dump, aminer: Dump) -> tuple[Dump, Dump]:
    of_mag, of_aminer = halves.divided(mag.files, aminer.files)
    if aminer.files and not of_aminer:
        note("  --aminer names only MAG's half of OAG, which is read once, as mag")
        known = {file.path for file in (*mag.files, *mag.ignored)}
        mag = replace(mag, ignored=[*mag.ignored, *(file for file in aminer.ignored if file.path not in known)])
    passed_over = [replace(file, role="") for file in aminer.files if file not in of_aminer]
    return replace(mag, files=of_mag), replace(aminer, files=of_aminer, ignored=[*aminer.ignored, *passed_over])


def _stored_at(file: DumpFile) -> Location:
    return file.holder.path if file.holder else file.path


def _recognised(source: str, path: Location) -> list[DumpFile]:
    """The files under `path`, with a role for those that are the source's. There must be one."""
    reader, misplaced = SOURCES[source], None
    files: list[DumpFile] = []
    mag_half: dict[int, str] = {}
    for file in files_under(path):
        role = None
        if file.opening is not None:
            with naming(file.path):
                role, other = _role_or_owner(file, source)
                if (source, other) == ("aminer", "mag") and (as_mag := file_types.role_of(file, "mag")):
                    mag_half[len(files)] = as_mag
            misplaced = misplaced or (other and (file.path, other))
        files.append(replace(file, role=role or "", opening=None))
    # `--aminer` takes any of OAG's JSON. It leaves MAG's half to `--mag` only where it has papers of its own.
    if reader.papers.keys() & mag_half.values() and not any(file.role in reader.papers for file in files):
        return [replace(file, role=mag_half.get(at, file.role)) for at, file in enumerate(files)]
    if any(file.role for file in files):
        return files
    if misplaced:
        place, other = misplaced
        raise InputError(
            f"{place} is a file of {SOURCES[other].title}, not of {reader.title}: "
            f"give it with {_flag(other)}, not {_flag(source)}"
        )
    if packed := next((file for file in files if file.is_unopened), None):
        raise InputError(
            f"{packed.path}: it is packed in a way that is not read, or within an archive: unpack it first"
        )
    if not files:
        raise InputError(f"{path} is empty: expected {reader.expected} of {reader.title}")
    seen = ", ".join(file.name for file in files[:3]) + ", …" * (len(files) > 3)
    raise InputError(f"{path} holds nothing of {reader.title}: expected {reader.expected}, and found {seen}")


def _role_or_owner(file: DumpFile, source: str) -> tuple[str | None, str | None]:
    """What the file is to the source, or else whose file it is."""
    head, half = file.head(), OTHER_HALF.get(source)
    other = other_source(head, source)
    if other in UNMISTAKABLE:
        return None, other
    if other and other != half:
        for owner in filter(None, (other, OTHER_HALF.get(other))):
            if _knows(owner, file):
                return None, owner
    if role := SOURCES[source].role_of(file):
        return role, None
    is_possible = other == half or head.lstrip().startswith(("{", "["))
    return None, half if half and is_possible and _knows(half, file) else None


def _knows(source: str, file: DumpFile) -> bool:
    """If only to refuse it."""
    try:
        return bool(SOURCES[source].role_of(file))
    except InputError:
        return True


def _flag(source: str) -> str:
    return f"--{source}" if source in OWN_FLAGS else f"--source {source}=PATH"
