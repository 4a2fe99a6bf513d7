import argparse
import json
from pathlib import Path

from etl.link.model import Model
from tools.fit import authors, organizations, pairs

KINDS = {
    "papers": (pairs.fit_papers, pairs.PAPERS_FITTED_ON),
    "authors": (authors.fit_authors, authors.FITTED_ON),
    "venues": (pairs.fit_venues, pairs.VENUES_FITTED_ON),
    "affiliations": (pairs.fit_affiliations, pairs.AFFILIATIONS_FITTED_ON),
    "organizations": (organizations.fit_organizations, organizations.FITTED_ON),
}

parser = argparse.ArgumentParser(prog="python -m tools.fit", description="Refit models in etl/link/models.")
parser.add_argument("kinds", nargs="+", choices=KINDS)
parser.add_argument("--data", required=True, type=Path, help="the folder of public data")
parser.add_argument("--work", required=True, type=Path, help="a folder for the lakes that fitting builds")
args = parser.parse_args()
priors = json.loads(Path(__file__).with_name("priors.json").read_text(encoding="utf-8"))
fitted = {kind: KINDS[kind][0](Model(**priors[kind]), args.data.resolve(), args.work.resolve()) for kind in args.kinds}
for kind, model in fitted.items():
    model.save(kind, KINDS[kind][1])
