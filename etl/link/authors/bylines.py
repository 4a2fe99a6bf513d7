"""Align the bylines of one paper's records, which may be out of order, cut short or spelt differently."""

from collections import defaultdict
from collections.abc import Sequence

from rapidfuzz import fuzz

from oag.etl.link.rows import Row
from oag.etl.normalize.names import EQUAL, UNLIKE, Name, agreement, parse_name

NAMESAKES_TRIED = 50


def align(bylines: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """The merged byline: for each place, its mentions, one a record at most. The first byline sets the order.

    A mention may be `told`, in pairs of an action and a member, whom corrections make it the same as or different from.
    """
    slots: list[list[Row]] = []
    for byline in bylines:
        matched = _match(slots, byline) if slots else {}
        after: dict[int, list[list[Row]]] = defaultdict(list)
        previous = -1
        for index, mention in enumerate(byline):
            if index in matched:
                slots[previous := matched[index]].append(mention)
            else:
                after[previous].append([mention])
        slots = after[-1] + [slot for place, old in enumerate(slots) for slot in (old, *after[place])]
    return slots


def _match(slots: list[list[Row]], byline: Sequence[Row]) -> dict[int, int]:
    """The place of each mention that has one: the best-agreeing names first, and among namesakes the nearest."""
    known = [{parse_name(mention["name"]) for mention in slot} for slot in slots]
    if len(byline) == len(slots) and all(
        names == {parse_name(mention["name"])} and mention["name"] == slot[0]["name"] and not mention.get("told")
        for mention, slot, names in zip(byline, slots, known, strict=True)
    ):
        return {index: index for index in range(len(byline))}
    names = [parse_name(mention["name"]) for mention in byline]
    matched = {} if any(mention.get("told") for mention in byline) else _equal_and_opposite(names, known)
    taken = set(matched.values())
    by_word = defaultdict(set)
    for place, spellings in enumerate(known):
        for word in (word for name in spellings for word in _words(name)):
            by_word[word].add(place)
    candidates = []
    for index, (mention, name) in enumerate(zip(byline, names, strict=True)):
        if index in matched:
            continue
        near = set().union(*(by_word[word] for word in _words(name)))
        if len(near) > NAMESAKES_TRIED:
            near = set(sorted(near, key=lambda place: (abs(place - index), place))[:NAMESAKES_TRIED])
        for place in {*near, *[index] * (index < len(slots))} - taken:
            candidates.append((min(agreement(name, other) for other in known[place]), abs(place - index), index, place))
        if mention.get("told"):
            candidates += [(-1, 0, index, at) for at, slot in enumerate(slots) if _is_told("same", mention, slot)]
    for level, _, index, place in sorted(candidates):
        if index in matched or place in taken or _is_told("different", byline[index], slots[place]):
            continue
        is_opposite = place == index and len(slots) == len(byline)
        if level < UNLIKE or _resembles(byline[index]["name"], slots[place][0]["name"], is_opposite):
            matched[index] = place
            taken.add(place)
    return matched


def _equal_and_opposite(names: list[Name], known: list[set[Name]]) -> dict[int, int]:
    """The matches that none can better."""
    pairs = enumerate(zip(names, known, strict=False))
    return {index: index for index, (name, others) in pairs if name in others and agreement(name, name) == EQUAL}


def _is_told(action: str, mention: Row, slot: list[Row]) -> bool:
    return any(said == action and who in one["members"] for said, who in mention.get("told", ()) for one in slot)


def _words(name: Name) -> list[str]:
    return [word for word in (*name.given, name.surname) if len(word) > 1]


def _resembles(first: str, second: str, is_opposite: bool) -> bool:
    """Whether two names that agree by no rule are still one person's, given that they sign one paper."""
    a, b = parse_name(first), parse_name(second)
    if first == second or fuzz.token_sort_ratio(str(a), str(b)) >= 85:
        return True
    if a.surname == b.surname and len(a.surname) > 4:  # A nickname. Short surnames are too common to go by.
        return is_opposite or fuzz.partial_ratio(" ".join(a.given), " ".join(b.given)) >= 60
    other_script = (max(first) > "\u0370") != (max(second) > "\u0370")
    return is_opposite and (
        other_script or not set(_words(a)).isdisjoint(_words(b)) or fuzz.ratio(str(a), str(b)) >= 70
    )
