"""The name that a venue is published under, and the others that find it. Nothing here needs Spark."""

import re
from collections import Counter
from collections.abc import Sequence

from oag.etl.link.institutions.parsing.spelling import is_acronym
from oag.etl.link.rows import Row
from oag.etl.link.venues.describe import CURATED
from oag.etl.link.venues.editions import series_name
from oag.etl.link.venues.names import VenueName, read_venue
from oag.etl.link.venues.titles import read_titles, without_publisher
from oag.etl.link.venues.words import OMITTED, Words, shortens

ATTESTED = 0.05
"""A name competes if it is used this often, relative to the commonest. Rarer ones are mostly slips."""
_CUT_WORDS = re.compile(r"[^\W\d]\.\s.*[^\W\d]\.|[a-z]\.$|\b(?:Trans|J|T(?=\.)|Int|Proc|Conf|Symp)(?:[. ]|$)")
_LOWERED = re.compile(r"(?:(?<= [A-H]-)|(?<=Journal-))[a-z](?=[a-z]{3})|(?<=-)[a-z](?=[a-z]+ Edition)")


def best_name(items: Sequence[Row]) -> str:
    """The registry's name of a journal, or else the commonest well-formed name of the series.

    Well-formed is intact, not abbreviated, in mixed case and without a subtitle. DBLP's name of a series comes before
    the titles of its proceedings. Items are rows of `VENUE_CLUSTERS`, with `is_intact` where the name shows no trace of
    a wrong encoding.
    """
    listed = [item for item in items if item["listed_name"] and item["kind"] != "conference"]
    if listed:
        return str(max(listed, key=lambda item: (item["uses"], item["listed_name"]))["listed_name"])
    items = [item for item in items if item["is_intact"]] or items
    printed = {read_venue(item["name"]).words for item in items}
    uses: Counter[str] = Counter()
    votes: Counter[Words] = Counter()
    curated = set()
    for item in items:
        name = _shown(item, printed)
        words = read_venue(name).words
        uses[name] += item["uses"]
        votes[words] += item["uses"]
        curated.update([words] * (item["source"] in CURATED))
    least = ATTESTED * max(votes.values())
    attested = {words for words, count in votes.items() if count >= least}
    attested.update(read_venue(_shown(item, printed)).words for item in items if item["source_id"])
    attested.update(*(_shorter_titles(name) for name in uses if read_venue(name).words in attested))
    rivals = [name for name in uses if read_venue(name).words in attested]
    in_full = {read_venue(name).title for name in rivals}

    def merits(name: str) -> tuple[object, ...]:
        read = read_venue(name)
        is_cut = bool(_CUT_WORDS.search(name)) or any(_abbreviates(read.words, other) for other in in_full)
        is_cased = not name.islower() and not (name.isupper() and len(name.split()) > 2)
        is_bare = read.is_meeting or not read.titles or _is_lettered(read), not read.section
        is_common = read.words in curated and votes[read.words] >= least, votes[read.words]
        is_balanced = name.count("(") == name.count(")")
        return is_balanced, not is_cut, is_cased, is_bare, is_common, _typography(name), uses[name], name

    return _retouched(max(rivals, key=merits))


def all_names(items: Sequence[Row]) -> set[str]:
    """Every name of the series that the items print or list, with its title proper, translations and acronym."""
    names = {series_name(name) for item in items for name in (item["name"], *(item["aliases"] or ()))}
    for name in list(names):
        read = read_venue(name)
        if not read.track.is_generic:
            names.update(read_titles(name).titles)
            names.update(word for word in re.findall(r"[\w&+-]+", name) if _is_acronym_of(word, read.acronym))
        if "@" in name:
            names.add(name.partition("@")[0].strip())
    return {name for name in names if name}


def _shown(item: Row, printed: set[Words]) -> str:
    """Without the edition, the publisher and a description, and without a subtitle that the venue also goes without."""
    if item["issn"] and item["kind"] == "journal" and re.search(r"[a-z] \d+$", item["name"]):
        return str(item["name"])  # `Periodontology 2000`
    name = without_publisher(series_name(item["name"]))
    read = read_venue(name)
    if read.is_meeting or _is_lettered(read):
        return name
    parts = read_titles(name)
    if parts.heading and any(shortens(read.heading, words) for words in printed):
        return parts.heading
    return parts.titles[0] if re.fullmatch(r"\w[^(=]*[:;—] [^=]+", name) else name


def _shorter_titles(name: str) -> set[Words]:
    """A title without its translation or section names the whole venue, so it competes however seldom it is printed."""
    read = read_venue(name)
    return set() if read.is_meeting or _is_lettered(read) else {*read.titles, read.unsectioned}


def _retouched(name: str) -> str:
    """With the spaces that Chinese sources omit, and the capital that MAG drops in `Journal-english Edition`."""
    name = re.sub(r"(?<=[a-z]),(?=[A-Z])", ", ", re.sub(r"(?<=[a-z])\((?=[A-Z][a-z])", " (", name))
    return _LOWERED.sub(lambda letter: letter[0].upper(), name)


def _typography(name: str) -> int:
    """Higher for title case, and for what sources often lose: an apostrophe, or the inner capital of `ChemInform`."""
    words = re.findall(r"\w{2,}", name)
    slips = sum(word.islower() != (word.lower() in OMITTED or word.lower() == "des") for word in words[1:])
    slips += len(re.findall(r"\b[A-Z]-[a-z]|[,&]\w{3}|\b[A-Z][.,] ", name))
    return bool(re.search(r"[a-z][A-Z]|['’]s\b", name)) - slips


def _abbreviates(words: Words, other: Words) -> bool:
    """A plural's `s` does not count."""
    return shortens(words, other) and len("".join(other)) - len("".join(words)) > 1


def _is_lettered(name: VenueName) -> bool:
    """`Physica C: Superconductivity` is better known with its subtitle."""
    return bool(name.titles) and len(name.titles[0][-1]) == 1 and not name.place


def _is_acronym_of(word: str, acronym: str | None) -> bool:
    return is_acronym(word) and re.sub(r"\W+", " ", word).lower() == acronym
