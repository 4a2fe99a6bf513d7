"""Align the author lists of one paper's records, which may be in another order, truncated or spelt differently."""

from collections import defaultdict
from collections.abc import Sequence

from rapidfuzz import fuzz

from oag.etl.link.rows import Row
from oag.etl.normalize.names import EQUAL, MISMATCH, Name, compare_names, parse_name

MAX_CANDIDATES = 50
"""A mention is compared with at most this many of the slots that share a word with its name, the nearest first."""


def align_bylines(bylines: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """Merge author lists into one list of slots, each with at most one mention from each list.

    The first list sets the order, and an unmatched mention is inserted after the last match before it. A mention is a
    dict with a `name`. If there are corrections, it also has `members`, the names by which they can refer to it, and
    `constraints`, pairs of an action (`same` or `different`) and another mention's member name.
    """
    slots: list[list[Row]] = []
    for byline in bylines:
        matched = _match_to_slots(slots, byline) if slots else {}
        new_after: dict[int, list[list[Row]]] = defaultdict(list)
        previous = -1
        for index, mention in enumerate(byline):
            if index in matched:
                slots[previous := matched[index]].append(mention)
            else:
                new_after[previous].append([mention])
        slots = new_after[-1] + [slot for position, old in enumerate(slots) for slot in (old, *new_after[position])]
    return slots


def _match_to_slots(slots: list[list[Row]], byline: Sequence[Row]) -> dict[int, int]:
    """Match one more author list to the merged list so far (`slots`). Return {index in `byline`: index in `slots`}.

    The best-agreeing names are matched first. Among equally good slots, the nearest position wins.
    """
    slot_names = [{parse_name(mention["name"]) for mention in slot} for slot in slots]
    names = [parse_name(mention["name"]) for mention in byline]
    is_as_long, matched = len(byline) == len(slots), {}
    if not any(mention.get("constraints") for mention in byline):
        has_same_text = [mention["name"] for mention in byline] == [slot[0]["name"] for slot in slots]
        if has_same_text and slot_names == [{name} for name in names]:
            return {index: index for index in range(len(byline))}
        # No match can beat equal names at the same position. A placeholder does not agree even with itself.
        same_position = enumerate(zip(names, slot_names, strict=False))
        matched = {i: i for i, (name, others) in same_position if name in others and compare_names(name, name) == EQUAL}
    taken = set(matched.values())
    slots_with_word = defaultdict(set)
    for position, spellings in enumerate(slot_names):
        for word in (word for name in spellings for word in _full_words(name)):
            slots_with_word[word].add(position)

    candidates = []  # As (level of agreement, distance, index, position), so that the best sort first.
    for index, (mention, name) in enumerate(zip(byline, names, strict=True)):
        if index in matched:
            continue
        positions = set().union(*(slots_with_word[word] for word in _full_words(name)))
        if len(positions) > MAX_CANDIDATES:
            positions = set(sorted(positions, key=lambda position: (abs(position - index), position))[:MAX_CANDIDATES])
        for position in (positions | {index} if index < len(slots) else positions) - taken:
            level = min(compare_names(name, other) for other in slot_names[position])
            candidates.append((level, abs(position - index), index, position))
        if mention.get("constraints"):
            candidates += [(-1, 0, index, i) for i, slot in enumerate(slots) if _has_constraint("same", mention, slot)]

    for level, _, index, position in sorted(candidates):
        mention, slot = byline[index], slots[position]
        if index in matched or position in taken or _has_constraint("different", mention, slot):
            continue
        if level < MISMATCH or _loosely_match(mention["name"], slot[0]["name"], is_as_long and position == index):
            matched[index] = position
            taken.add(position)
    return matched


def _has_constraint(action: str, mention: Row, slot: list[Row]) -> bool:
    """Return whether a `same` or `different` correction (`action`) pairs the mention with one of those in `slot`."""
    constraints = mention.get("constraints", ())
    return any(kind == action and member in other["members"] for kind, member in constraints for other in slot)


def _full_words(name: Name) -> list[str]:
    """Return the words of a name that are not initials."""
    return [word for word in (*name.given, name.surname) if len(word) > 1]


def _loosely_match(first: str, second: str, same_position: bool) -> bool:
    """Return whether two names that agree by no rule are still one person's, given that they are on the same paper.

    Less is needed if they have the `same_position` in lists of equal length.
    """
    a, b = parse_name(first), parse_name(second)
    if first == second or fuzz.token_sort_ratio(str(a), str(b)) >= 85:
        return True
    if a.surname == b.surname and len(a.surname) > 4:  # A nickname. Short surnames are too common to rely on.
        return same_position or fuzz.partial_ratio(" ".join(a.given), " ".join(b.given)) >= 60
    only_one_is_latin = (max(first) > "\u0370") != (max(second) > "\u0370")  # Greek is the first other script.
    shares_word = not set(_full_words(a)).isdisjoint(_full_words(b))
    return same_position and (only_one_is_latin or shares_word or fuzz.ratio(str(a), str(b)) >= 70)
