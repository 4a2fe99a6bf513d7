"""The scores that Liu et al. (2022) report, each as a pair: SciBERT's, then the entity-augmented OAG-BERT's."""

from collections.abc import Iterator

from oag.training.evaluation.scores import Score

MODELS = ("SciBERT (paper)", "OAG-BERT (paper)")

_ZERO_SHOT = {  # Table 2: Hit@1 of both, then MRR of both.
    "field": {
        "plain": (.1993, .3436, .37, .51), "+prompt": (.2959, .3733, .47, .55),
        "+abstract": (.2566, .4959, .43, .67), "+both": (.3533, .4951, .52, .67),
    },
    "venue": {
        "plain": (.0987, .2100, .22, .37), "+prompt": (.1003, .2267, .21, .39),
        "+abstract": (.1800, .3900, .32, .57), "+both": (.0983, .3847, .22, .57),
    },
    "affiliation": {
        "plain": (.0693, .1103, .19, .24), "+prompt": (.0800, .1177, .20, .25),
        "+abstract": (.1033, .2167, .22, .38), "+both": (.1240, .2153, .25, .38),
    },
}  # fmt: skip
_ABLATIONS = {  # Tables 9 and 8, in the same order. For SciBERT, Table 8 adds a prompt, except for venues.
    "field": {
        "plain, left to right": (.2005, .3494, .37, .53), "+prompt, left to right": (.2965, .3784, .47, .56),
        "+abstract, left to right": (.2567, .4975, .43, .67), "+both, left to right": (.3521, .4983, .52, .67),
        "+abstract, length norm 0.5": (.3207, .4808, .51, .66), "+abstract, length norm 1": (.1485, .4536, .36, .63),
    },
    "venue": {
        "plain, left to right": (.0840, .1133, .20, .24), "+prompt, left to right": (.0957, .1253, .21, .26),
        "+abstract, left to right": (.1143, .4050, .24, .59), "+both, left to right": (.1117, .2217, .24, .38),
        "+abstract, length norm 0.5": (.1930, .3820, .33, .57), "+abstract, length norm 1": (.0707, .3613, .23, .55),
    },
    "affiliation": {
        "plain, left to right": (.0690, .0547, .18, .17), "+prompt, left to right": (.0803, .0550, .20, .17),
        "+abstract, left to right": (.0763, .2193, .19, .38), "+both, left to right": (.1147, .0680, .23, .19),
        "+abstract, length norm 0.5": (.1083, .1990, .23, .36), "+abstract, length norm 1": (.0923, .1647, .21, .31),
    },
}  # fmt: skip
_SUPERVISED = {  # Table 4: frozen, then fine-tuned.
    "field": {
        "title": (.3325, .4328, .5513, .5454), "+authors": (.3015, .4187, .5563, .5530),
        "+venue": (.3477, .4699, .6318, .6353), "+affiliations": (.3283, .4307, .5506, .5465),
        "+all": (.3283, .4547, .6343, .6422),
    },
    "venue": {
        "title": (.2462, .3287, .6186, .6303), "+authors": (.2121, .3091, .6262, .6346),
        "+affiliations": (.2438, .3232, .6213, .6265), "+fields": (.4049, .5261, .7805, .7847),
        "+all": (.3992, .5133, .7788, .7834),
    },
    "affiliation": {
        "title": (.1388, .1972, .3544, .3504), "+authors": (.2065, .3219, .5268, .5333),
        "+venue": (.1657, .2523, .4313, .4365), "+fields": (.1739, .2206, .3705, .3760),
        "+all": (.2402, .3249, .5604, .5763),
    },
}  # fmt: skip
_NAMES = {  # Table 5.
    "title": (.3690, .4120), "+fields": (.4101, .4643), "+venue": (.3603, .4247), "+fields+venue": (.3903, .4823),
}  # fmt: skip
# Table 7: NDCG of both, then MRR of both.
_LINKS = {"paper-field": {"": (0.4740, 0.4892, 0.5743, 0.6099)}, "paper-venue": {"": (0.4570, 0.4844, 0.2834, 0.3131)}}
_TABLES: dict[str, tuple[tuple[str, ...], dict]] = {
    "zero-shot": (("Hit@1", "MRR"), _ZERO_SHOT),
    "ablations": (("Hit@1", "MRR"), {kind: _ZERO_SHOT[kind] | _ABLATIONS[kind] for kind in _ZERO_SHOT}),
    "supervised": (("frozen", "fine-tuned"), _SUPERVISED),
    "names": (("pairwise F1",), {"names": _NAMES}),
    "links": (("NDCG", "MRR"), _LINKS),
}
"""For each evaluation: its metrics, and the scores by task and setting, with one pair for each metric."""
_NLP = {  # Table 6, by task and the start of a dataset's name. SciBERT's scores are those that its own authors report.
    ("NER", "bc5cdr"): {"macro F1": (.9001, .8971)},
    ("NER", "jnlpba"): {"macro F1": (.7728, .7699)},
    ("NER", "ncbi"): {"macro F1": (.8857, .8877)},
    ("NER", "scierc"): {"macro F1": (.6757, .6675)},
    ("PICO", "ebm"): {"macro F1": (.7228, .7174)},
    ("DEP", "genia"): {"LAS": (.9043, .9012), "UAS": (.9199, .9163)},
    ("REL", "chemprot"): {"micro F1": (.8364, .8021)},
    ("REL", "scierc"): {"macro F1": (.7997, .7863)},
    ("CLS", "acl"): {"macro F1": (.7098, .6479)},
    ("CLS", "mag"): {"macro F1": (.6571, .6495)},
    ("CLS", "scicite"): {"macro F1": (.8549, .8495)},
    ("SSC", "pubmed"): {"macro F1": (.9290, .9273)},
    ("SSC", "nicta"): {"macro F1": (.8480, .8400)},
    ("SSC", "csabstr"): {"macro F1": (.8310, .8259)},
}  # fmt: skip


def published_scores(evaluation: str, task: str, setting: str) -> Iterator[Score]:
    """Yield the published scores for one row of an evaluation's table. For `nlp`, `setting` is the dataset's name."""
    if evaluation == "similarity":  # The OAG-BERT paper has no such experiment.
        return
    if evaluation == "nlp":
        matches = (row for (kind, prefix), row in _NLP.items() if kind == task and setting.lower().startswith(prefix))
        by_metric = next(matches, {})
    else:
        metrics, table = _TABLES[evaluation]
        values = table[task][setting]
        by_metric = {metric: values[2 * i : 2 * i + 2] for i, metric in enumerate(metrics)}
    for metric, pair in by_metric.items():
        yield from (Score(task, setting, model, metric, value) for model, value in zip(MODELS, pair, strict=True))
