import argparse
from pathlib import Path

from tools.fit import authors, matching, organizations, pairs, papers
from tools.fit.logistic import prior

KINDS = {
    "papers": (papers.fit_papers, papers.FITTED_ON),
    "authors": (authors.fit_authors, authors.FITTED_ON),
    "venues": (pairs.fit_venues, pairs.VENUES_FITTED_ON),
    "affiliations": (pairs.fit_affiliations, pairs.AFFILIATIONS_FITTED_ON),
    "organizations": (organizations.fit_organizations, organizations.FITTED_ON),
    "matching": (matching.fit_matching, matching.FITTED_ON),
}

parser = argparse.ArgumentParser(prog="python -m tools.fit", description="Refit models in etl/link/models.")
parser.add_argument("kinds", nargs="+", choices=KINDS)
parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
parser.add_argument("--work", required=True, type=Path, help="a folder for the lakes that fitting builds")
args = parser.parse_args()
fitted = {kind: KINDS[kind][0](prior(kind), args.data.resolve(), args.work.resolve()) for kind in args.kinds}
for kind, model in fitted.items():
    model.save(kind, KINDS[kind][1])
