import random

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction, Side, covering_lines
from oag.etl.kernels.hashing import stable_hash


def test_covering_lines_agrees_with_comparing_every_line_with_every_side():
    choose = random.Random(0)
    sides = [Side(id=1), Side(id=2), Side(text="ACL"), Side(text="acl"), Side("dblp", "Bo Li").masked("author")]
    sides += [Side(source, "Bo Li", position) for source in ("mag", "dblp") for position in (None, 1, 2)]
    kinds, lines = ("paper", "author", "venue"), []
    for number in range(60):
        known = frozenset(side.digest for side in choose.sample(sides, 2))
        exempt = frozenset({stable_hash(Trait.EXEMPT_SIDE, choose.choice(sides).digest)})
        facts = choose.choice([None, Fingerprint(known, frozenset({choose.randint(1, 3)}), exemptions=exempt)])
        action, kind = choose.choice(("remove", "drop", "restore")), choose.choice(kinds)
        lines.append(Correction(action, kind, choose.choice(sides), None, number, fingerprint=facts))
    named = [(kind, side) for kind in kinds for side in sides]

    expected = {side: found for side in named if (found := [line for line in lines if line.covers(*side)])}
    assert covering_lines(named, lines) == expected
