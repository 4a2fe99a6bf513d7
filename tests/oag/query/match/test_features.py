import subprocess
import sys
from random import Random

import pytest

from oag.etl.link.scoring import Model
from oag.query.match.features import Paper, pair_features
from oag.query.match.references import reference_from_cells
from oag.query.match.scoring import load_weights, score
from tools.fit.matching import Example, fit_examples
from tools.scores import calibration_error


@pytest.mark.parametrize(
    ("text", "doi"),
    [
        ("https://www.medrxiv.org/content/10.1101/2021.03.04.21252001v3.full.pdf+html", "10.1101/2021.03.04.21252001"),
        ("https://www.frontiersin.org/articles/10.3389/fmars.2020.00123/abstract", "10.3389/fmars.2020.00123"),
        ("https://link.springer.com/content/pdf/10.1007/s001-02-3.pdf?download=true", "10.1007/s001-02-3"),
        ("https://journals.plos.org/article/file?id=10.1371/journal.pone.01&type=printable", "10.1371/journal.pone.01"),
        ("https://academic.oup.com/nar/advance-article/doi/10.1093/nar/gkab12/6412345", "10.1093/nar/gkab12"),
        ("https://onlinelibrary.wiley.com/doi/10.1002/kelp.12/#section", "10.1002/kelp.12"),
        ("https://www.nature.com/articles/s41586-020-0001-2.pdf", "10.1038/s41586-020-0001-2"),
        ("https://doi.org/10.21203/rs.3.rs-1/v2", "10.21203/rs.3.rs-1/v2"),
        ("doi:10.1007/s001‐02–3", "10.1007/s001-02-3"),
        ("“１０．１００７／s001−02−3”", "10.1007/s001-02-3"),
        ("https:// doi. org/ 10. 1007/ s001- 02-3. Accessed 2020", "10.1007/s001-02-3"),
    ],
)
def test_a_doi_as_links_and_typesetters_give_it(text, doi):
    for column in ("text", "url", "doi"):
        assert reference_from_cells({column: text}).keys[-1] == ("doi", doi)


def log_odds(text, title, year=2016):
    paper = Paper(1, 1, title, year, None, False, None, None, None, ["Ada Tamm", "Bo Li"])
    return score(pair_features(reference_from_cells({"text": text}), paper), *load_weights())


@pytest.mark.parametrize(
    ("title", "other"),
    [
        ("World survey of kelp forests 2015", "World survey of kelp forests 2016"),
        ("The 2015 guidelines for mapping kelp at sea", "The 2012 guidelines for mapping kelp at sea"),
        ("Mapping kelp forests at sea, part II", "Mapping kelp forests at sea, part III"),
    ],
)
def test_another_year_or_number_in_the_title_is_another_paper(title, other):
    assert log_odds(f"Tamm A, Li B. {other}. 2016.", title) < 0 < log_odds(f"Tamm A, Li B. {title}. 2016.", title)


def test_a_number_may_be_roman():
    assert log_odds("Tamm A, Li B. Mapping kelp forests, part 2. 2016.", "Mapping kelp forests, part II") > 0


def test_any_text_gets_a_score():
    random, bits = Random(0), [*"10.1000/ 2016 3 45 e7 Tamm kelp vol. pp. é 王 ２ https://".split(), *" .,;:()-–/?“\n"]
    paper = Paper(1, 1, "Kelp: 3", 2016, "10.1000/a", False, ["", "The"], "3", "45", ["Ada Tamm", "?"])
    columns = ("text", "title", "authors", "venue", "volume", "pages", "doi")
    scored = 0
    for _ in range(2_000):
        cells = {name: "".join(random.choices(bits, k=random.randrange(9))) for name in random.sample(columns, 3)}
        scored += score(pair_features(reference_from_cells(cells), paper), *load_weights()) > -30
    assert scored > 10


def test_the_fit_learns_how_often_a_candidate_is_right():
    examples = [Example("", "", [{"a": 1.0}], 0 if n % 5 else None, True) for n in range(5_000)]
    model = fit_examples(Model(0, {"a": 0}), examples)
    assert model.bias + model.weights["a"] == pytest.approx(1.386, abs=0.02)  # The log-odds of 0.8.


def test_calibration_error():
    assert calibration_error([0.75] * 4 + [1.0], [True, True, True, False, False]) == pytest.approx(0.2)


def test_matching_needs_none_of_the_extras():
    code = "import sys; from oag.query.match import files, matching; assert not {'pyspark', 'scipy'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
