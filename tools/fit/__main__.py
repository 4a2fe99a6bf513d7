"""The command `python -m tools.fit`. It saves the models only after all of them have been fitted."""

import argparse
from pathlib import Path

from oag.etl.link.scoring import MODELS_FOLDER
from tools.fit import authors, matching, organizations, pairs, papers
from tools.fit.logistic import load_prior

KINDS = {
    "papers": (papers.fit_papers, papers.FITTED_ON),
    "authors": (authors.fit_authors, authors.FITTED_ON),
    "venues": (pairs.fit_venues, pairs.VENUES_FITTED_ON),
    "affiliations": (pairs.fit_affiliations, pairs.AFFILIATIONS_FITTED_ON),
    "organizations": (organizations.fit_organizations, organizations.FITTED_ON),
    "matching": (matching.fit_matching, matching.FITTED_ON),
}
"""For each model, the function that fits it and the description of its training data that is saved with it."""

parser = argparse.ArgumentParser(prog="python -m tools.fit", description="Refit the linker's models, and save them.")
parser.add_argument("kinds", nargs="+", choices=KINDS, help="the models to refit")
parser.add_argument("--data", required=True, type=Path, help="the folder of labelled public data")
parser.add_argument("--work", required=True, type=Path, help="a folder for the lakes that fitting builds")
args = parser.parse_args()
fitted = {}
for kind in args.kinds:
    fit, fitted_on = KINDS[kind]
    fitted[kind] = fit(load_prior(kind), args.data.resolve(), args.work.resolve()), fitted_on
for kind, (model, fitted_on) in fitted.items():
    model.save(kind, fitted_on, Path(str(MODELS_FOLDER)))
