"""Choose the name that a venue is published under, and list the other names that find it."""

import re
from collections import Counter
from collections.abc import Sequence

from oag.etl.link.rows import Row
from oag.etl.link.spelling import is_acronym
from oag.etl.link.venues.editions import series_name
from oag.etl.link.venues.items import CURATED_SOURCES
from oag.etl.link.venues.parsing import VenueName, parse_venue
from oag.etl.link.venues.titles import remove_publisher, split_title
from oag.etl.link.venues.words import FUNCTION_WORDS, Words, count_letters, is_name_abbreviation

MIN_NAME_SHARE = 0.05
"""A name is considered if it is used this often, relative to the most frequent. Rarer names are mostly mistakes."""
_ABBREVIATED = re.compile(r"[^\W\d]\.\s.*[^\W\d]\.|[a-z]\.$|\b(?:Trans|J|T(?=\.)|Int|Proc|Conf|Symp)(?:[. ]|$)")
_LOST_CAPITAL = re.compile(r"(?:(?<= [A-H]-)|(?<=Journal-))[a-z](?=[a-z]{3})|(?<=-)[a-z](?=[a-z]+ Edition)")


def best_name(items: Sequence[Row]) -> str:
    """Return the registry's name for a journal, or else the most frequent well-formed name of the series.

    A well-formed name is intact, not abbreviated, in mixed case and without a subtitle. DBLP's name for a series is
    preferred to the titles of its proceedings. The items are rows of `VENUE_CLUSTERS`, plus a column `is_intact`,
    which is true if the name shows no sign of a wrong encoding.
    """
    listed = [item for item in items if item["listed_name"] and item["kind"] != "conference"]
    if listed:
        return str(max(listed, key=lambda item: (item["uses"], item["listed_name"]))["listed_name"])
    items = [item for item in items if item["is_intact"]] or items
    all_words = {parse_venue(item["name"]).words for item in items}
    uses: Counter[str] = Counter()
    votes: Counter[Words] = Counter()  # The uses of all the spellings that have the same words.
    curated, with_id = set(), set()
    for item in items:
        name = _display_name(item, all_words)
        words = parse_venue(name).words
        uses[name] += item["uses"]
        votes[words] += item["uses"]
        if item["source"] in CURATED_SOURCES:
            curated.add(words)
        if item["source_id"]:
            with_id.add(words)
    min_votes = MIN_NAME_SHARE * max(votes.values())
    eligible = with_id | {words for words, count in votes.items() if count >= min_votes}
    eligible.update(*(_shorter_titles(name) for name in uses if parse_venue(name).words in eligible))
    candidates = [name for name in uses if parse_venue(name).words in eligible]
    titles = {parse_venue(name).title for name in candidates}

    def preference(name: str) -> tuple[object, ...]:
        """Return a sort key, with the most important criterion first. The highest key wins."""
        parsed = parse_venue(name)
        is_balanced = name.count("(") == name.count(")")
        is_abbreviated = bool(_ABBREVIATED.search(name)) or any(_abbreviates(parsed.words, title) for title in titles)
        is_cased = not name.islower() and not (name.isupper() and len(name.split()) > 2)
        is_title_only = parsed.is_meeting or not parsed.titles or _has_series_letter(parsed)
        is_curated = parsed.words in curated and votes[parsed.words] >= min_votes
        form = is_balanced, not is_abbreviated, is_cased, is_title_only, not parsed.section
        return form, is_curated, votes[parsed.words], _typography_score(name), uses[name], name

    return _fix_typography(max(candidates, key=preference))


def all_names(items: Sequence[Row]) -> set[str]:
    """Return a venue's names and aliases without the edition, plus their main titles, translations and acronyms."""
    names = {series_name(name) for item in items for name in (item["name"], *(item["aliases"] or ()))}
    for name in list(names):
        parsed = parse_venue(name)
        if not parsed.track.is_generic:
            names.update(split_title(name).titles)
            acronyms = filter(is_acronym, re.findall(r"[\w&+-]+", name))
            names.update(word for word in acronyms if re.sub(r"\W+", " ", word).lower() == parsed.acronym)
        if "@" in name:
            names.add(name.partition("@")[0].strip())
    return {name for name in names if name}


def _display_name(item: Row, all_words: set[Words]) -> str:
    """Return one of a venue's raw names without its edition, publisher and description.

    Any other subtitle is removed if the venue also occurs without it. `all_words` has the words of all its names.
    """
    if item["issn"] and item["kind"] == "journal" and re.search(r"[a-z] \d+$", item["name"]):
        return str(item["name"])  # The number is part of the title: `Periodontology 2000`.
    name = remove_publisher(series_name(item["name"]))
    parsed = parse_venue(name)
    if parsed.is_meeting or _has_series_letter(parsed):
        return name
    parts = split_title(name)
    if parts.heading and any(is_name_abbreviation(parsed.heading, words) for words in all_words):
        return parts.heading
    return parts.titles[0] if re.fullmatch(r"\w[^(=]*[:;—] [^=]+", name) else name


def _shorter_titles(name: str) -> set[Words]:
    """Return the name's titles without translation or section. They name the whole venue, so they may be rare."""
    parsed = parse_venue(name)
    return set() if parsed.is_meeting or _has_series_letter(parsed) else {*parsed.titles, parsed.without_section}


def _fix_typography(name: str) -> str:
    """Restore the spaces that Chinese sources omit, and the capital that MAG drops in `Journal-english Edition`."""
    name = re.sub(r"(?<=[a-z]),(?=[A-Z])", ", ", re.sub(r"(?<=[a-z])\((?=[A-Z][a-z])", " (", name))
    return _LOST_CAPITAL.sub(lambda letter: letter[0].upper(), name)


def _typography_score(name: str) -> int:
    """Score a spelling higher for title case, and for what sources often lose: an apostrophe or an inner capital."""
    words = re.findall(r"\w{2,}", name)
    mistakes = sum(word.islower() != (word.lower() in FUNCTION_WORDS or word.lower() == "des") for word in words[1:])
    mistakes += len(re.findall(r"\b[A-Z]-[a-z]|[,&]\w{3}|\b[A-Z][.,] ", name))
    return bool(re.search(r"[a-z][A-Z]|['’]s\b", name)) - mistakes


def _abbreviates(short: Words, long: Words) -> bool:
    """Whether the first name abbreviates the second by more than the `s` of a plural."""
    return is_name_abbreviation(short, long) and count_letters(long) - count_letters(short) > 1


def _has_series_letter(name: VenueName) -> bool:
    """Whether the title ends in a letter. Such a journal, like `Physica C: Superconductivity`, keeps its subtitle."""
    return bool(name.titles) and len(name.titles[0][-1]) == 1 and not name.place
