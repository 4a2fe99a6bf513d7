"""`--aminer` also takes MAG's half of OAG. Where `--mag` is given too, that half must not be read as two sources."""

from collections.abc import Sequence
from functools import cache

from oag.etl.io.files import DumpFile
from oag.etl.sources.oag import file_types

_PAIRS = {role for kind, roles in file_types.ENTITIES.items() if kind.endswith("pairs") for role in roles}
_COMPARED = 2**14


def divided(mag: Sequence[DumpFile], aminer: Sequence[DumpFile]) -> tuple[list[DumpFile], list[DumpFile]]:
    """The files to be read as MAG and as AMiner. The second are none if no paper would be among them.

    A file is MAG's if its name says so, or if `--mag` has it already, even under another name or packing.
    """
    start = cache(lambda file: file.head()[:_COMPARED])

    def is_repeated(file: DumpFile) -> bool:
        alike = [other for other in mag if other.role == file.role]
        if any(other.path.resolve() == file.path.resolve() for other in alike):
            return True
        is_own = file.plain_name.startswith("aminer")
        return not is_own and any(start(other) == start(file) for other in alike)

    repeated = set(filter(is_repeated, aminer))
    of_mag = {file for file in aminer if file in repeated or file_types.named_half(file) == "mag"}
    own = [file for file in aminer if file not in of_mag or file.role in _PAIRS]
    is_mag_alone = any(file.role in file_types.PAPERS for file in of_mag) and not any(
        file.role in file_types.PAPERS or file.role == "tagged" for file in own
    )
    added = [
        file for file in aminer if file not in repeated and (is_mag_alone if file.role in _PAIRS else file in of_mag)
    ]
    return [*mag, *added], [] if is_mag_alone else own
