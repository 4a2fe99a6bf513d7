"""Find the items that quote the subject of a takedown: a paper, person, venue or institution that was removed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from oag.etl.corrections.fingerprint import MAX_QUOTE_WORDS, Fingerprint, Trait
from oag.etl.corrections.lines import DIGEST, Correction, KindAndSide, Side, covering_lines, takedowns_of
from oag.etl.corrections.stored import current_corrections
from oag.etl.normalize.folding import fold
from oag.etl.takedowns.people import contains_name
from oag.etl.takedowns.records import MIN_DISTINCTIVE_WORDS
from oag.etl.takedowns.rejects import takedown_digests
from oag.graph.lake.layout import Lake
from oag.labelling.items import Item

MAX_TITLE_WORDS = 40


def current_takedowns(lake: Lake) -> list[Correction]:
    """Return the `remove` and `drop` lines that the lake's current snapshot applies."""
    return takedowns_of(current_corrections(lake))


def find_taken_down(items: Sequence[Item], takedowns: Sequence[Correction]) -> dict[str, set[Correction]]:
    """Map the key of each item that quotes the subject of a takedown to those takedowns."""
    found = defaultdict(set)
    if takedowns:
        for key, line in (*_match_entities(items, takedowns), *_match_texts(items, takedowns)):
            found[key].add(line)
    return dict(found)


def _match_entities(items: Sequence[Item], takedowns: Sequence[Correction]) -> Iterator[tuple[str, Correction]]:
    """Yield (key, takedown) for the items that list a removed id, record, mention or name."""
    removed_ids = {line.left.id for line in takedowns}.union(*(line.facts.ids for line in takedowns))
    removed_digests = takedown_digests(takedowns) | {line.left.digest for line in takedowns}
    keys_of: dict[KindAndSide, list[str]] = defaultdict(list)
    for item in items:
        for kind, ids in item.quotes.ids.items():
            digests = removed_digests.intersection(item.quotes.digests[kind])
            sides = [Side(DIGEST, f"{digest % 2**64:016x}") for digest in digests]
            for side in (*sides, *(Side(id=entity_id) for entity_id in removed_ids.intersection(ids))):
                keys_of[kind, side].append(item.key)
    for named, lines in covering_lines(keys_of, takedowns).items():
        yield from ((key, line) for key in keys_of[named] for line in lines)


def _match_texts(items: Sequence[Item], takedowns: Sequence[Correction]) -> Iterator[tuple[str, Correction]]:
    """Yield (key, takedown) for the items whose free text has a removed person's name, or quotes another subject."""
    removals = [line for line in takedowns if line.action == "remove"]
    people, others = ([line for line in removals if (line.kind == "author") == flag] for flag in (True, False))
    for lines, is_in_text in ((people, contains_name), (others, _contains_quote)):
        combined = Fingerprint(takedown_digests(lines))  # One search with this rules out most texts.
        for item in items if lines else ():
            if item.quotes.text and is_in_text(combined, item.quotes.text):
                yield from ((item.key, line) for line in lines if is_in_text(line.facts, item.quotes.text))


def _contains_quote(subject: Fingerprint, text: str) -> bool:
    """Whether the text has the whole name of a removed venue or institution, or the title of a removed paper.

    A `QUOTE` finds where one may end. It is not proof, since any three words of a title are one.
    """
    words = fold(text).split()
    for end in range(1, len(words) + 1):
        if any(subject.has(Trait.QUOTE, *words[start:end]) for start in range(max(0, end - MAX_QUOTE_WORDS), end)):
            phrases = [words[start:end] for start in range(max(0, end - MAX_TITLE_WORDS), end)]
            # A fingerprint puts the kind of notice, which is None for an ordinary paper, before a title's letters.
            titles = (f"{None} {''.join(phrase)}" for phrase in phrases if len(phrase) >= MIN_DISTINCTIVE_WORDS)
            if subject.has_any(Trait.RAW_NAME, map(" ".join, phrases)) or subject.has_any(Trait.TITLE, titles):
                return True
    return False
