"""Divide OAG's files between the sources `mag` and `aminer`, when both flags are given.

`--aminer` also accepts MAG's half of OAG, which must not then be read twice, as two sources.
"""

from collections.abc import Sequence
from functools import cache

from oag.etl.io.files import DumpFile
from oag.etl.sources.oag import file_types

_PAIR_ROLES = {role for kind, roles in file_types.ENTITY_FORMATS.items() if kind.endswith("pairs") for role in roles}
_CHARACTERS_COMPARED = 2**14


def divide_files(mag: Sequence[DumpFile], aminer: Sequence[DumpFile]) -> tuple[list[DumpFile], list[DumpFile]]:
    """Return the files to read as MAG, and the files to read as AMiner. The latter are empty if they have no papers.

    A file under `--aminer` is MAG's if its name says so, or if `--mag` has it too, even under another name or packing.
    """
    head = cache(lambda file: file.head()[:_CHARACTERS_COMPARED])

    def is_repeated(file: DumpFile) -> bool:
        """Return whether MAG's files include this file, by path or, unless it is named as AMiner's, by its start."""
        same_role = [other for other in mag if other.role == file.role]
        if any(other.path.resolve() == file.path.resolve() for other in same_role):
            return True
        is_named_aminer = file.plain_name.startswith("aminer")
        return not is_named_aminer and any(head(other) == head(file) for other in same_role)

    repeated = set(filter(is_repeated, aminer))
    mag_half = {file for file in aminer if file in repeated or file_types.named_half(file) == "mag"}
    aminer_half = [file for file in aminer if file not in mag_half or file.role in _PAIR_ROLES]
    aminer_has_papers = any(file.role in file_types.PAPER_FORMATS or file.role == "tagged" for file in aminer_half)
    is_mag_alone = not aminer_has_papers and any(file.role in file_types.PAPER_FORMATS for file in mag_half)
    # Both sources read the linking pairs, so pairs move to MAG only if nothing is left to read as AMiner.
    new_files = [file for file in aminer if file not in repeated]
    added = [file for file in new_files if (is_mag_alone if file.role in _PAIR_ROLES else file in mag_half)]
    return [*mag, *added], [] if is_mag_alone else aminer_half
