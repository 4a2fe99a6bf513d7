import pytest
from scipy.stats import binomtest

from oag.labelling.agreement import nominal_agreement, span_agreement
from oag.labelling.precision import estimate_precision, wilson_interval


@pytest.mark.parametrize(
    ("observers", "alpha"),
    [
        (["0100000010", "1110010000"], 0.095),
        (["aabbdcccedda", "babbbccceddd"], 0.692),
        (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], 0.743),
    ],
)
def test_alpha_on_the_worked_examples_of_krippendorff_2011(observers, alpha):
    units = ([value for value in unit if value != "."] for unit in zip(*observers, strict=True))
    assert nominal_agreement(units)["Krippendorff's alpha"] == pytest.approx(alpha, abs=0.0005)


def test_agreement_leaves_out_what_is_undefined():
    assert nominal_agreement([["a"], ["b"]]) == {}
    assert nominal_agreement([["a", "a"], ["b"]]) == {"Observed agreement": 1}
    assert span_agreement([[set(), set()], [{1}]]) == {}


def test_span_f1_pools_all_pairs_of_people():
    assert span_agreement([[{1, 2}, {1}, {3}], [{4}, {4}]]) == {"Pairwise span F1": 2 * 2 / 10}


@pytest.mark.parametrize(("successes", "trials"), [(81, 263), (0, 20), (29, 29), (1, 1)])
def test_the_wilson_interval_is_scipys(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected))


def test_unsure_and_tied_links_are_left_out_of_the_precision_and_bound_it():
    votes = ["right", "right right wrong", "right right", "wrong", "unsure", "right wrong", "right unsure", "right"]
    precision = estimate_precision((dict(enumerate(link.split())) for link in votes), "All.")
    assert (precision.value, precision.n_judged, precision.n_unsure) == (4 / 5, 5, 3)
    assert (precision.at_worst, precision.at_best) == (4 / 8, 7 / 8)
    assert estimate_precision([{"ann": "unsure"}], "All.") is None
