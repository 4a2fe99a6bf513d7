"""Scores that others have published, keyed by the fingerprint of the test answers on which they were obtained."""

from typing import NamedTuple


class Published(NamedTuple):
    """The scores that one publication reports on one test split."""

    source: str
    scores: dict[str, float]
    """Each method's value of the set's main metric. A method that oag also implements has oag's name for it."""


PUBLISHED = {
    "850d271d67ad789f": Published(
        "OAG-Bench, Table 8; its ditto is BERT-base",
        {"svm": 0.8263, "LinKG-C": 0.8346, "lstm": 0.8503, "ditto": 0.8933, "Ditto, DeBERTa-base": 0.9427},
    ),
    "cc904fadb6060ac8": Published(
        "OAG-Bench, Table 8; its ditto is BERT-base",
        {"svm": 0.6847, "LinKG-C": 0.6906, "lstm": 0.6776, "ditto": 0.7038, "Ditto, DeBERTa-large": 0.8218},
    ),
    "82aeb82622c65cda": Published("Qiao et al., 2019", {"GHAC": 0.78, "HAC, told the number of people": 0.816}),
    "c577d2993fd7556b": Published(
        "OAG-Bench, Table 4, with the whole training file",
        {"UIE": 0.3915, "global-pointer": 0.4039, "cnn-biaffine": 0.4509},
    ),
    "70aeeedd16ab5dd8": Published(
        "OAG-Bench, Table 5", {"mult-vae": 0.1088, "ngcf": 0.1651, "lightgcn": 0.195, "gf-cf": 0.2067}
    ),
    "a16e6f7b1a503b80": Published(
        "the predictions of Stelmakh et al., 2023, as a mean over the draws",
        {"tpms": 0.2811, "SPECTER": 0.2689, "SPECTER+MFR": 0.2384},
    ),
    "f68372755cb83569": Published("BM25 in Elasticsearch, on BEIR", {"bm25": 0.656}),
}
