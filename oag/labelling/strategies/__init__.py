"""The ways to draw items for labelling. Those that export a benchmark set follow section 3 of the OAG-Bench paper."""

from oag.labelling.strategies.author_pairs import AuthorPairs
from oag.labelling.strategies.base import Strategy
from oag.labelling.strategies.biographies import Biographies
from oag.labelling.strategies.links import AuthorLinks, InstitutionLinks
from oag.labelling.strategies.profiles import Profiles
from oag.labelling.strategies.source_papers import SourcePapers
from oag.labelling.strategies.venue_pairs import VenuePairs

STRATEGIES: dict[str, Strategy] = {
    strategy.name: strategy
    for strategy in (
        VenuePairs(), AuthorPairs(), Profiles(), SourcePapers(), Biographies(), AuthorLinks(), InstitutionLinks(),
    )
}  # fmt: skip
