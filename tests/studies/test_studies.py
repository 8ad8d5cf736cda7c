import numpy as np
import pytest
from samples import log

import nextclick
from nextclick import studies
from nextclick.evaluation.metrics import is_tie
from nextclick.studies.coldstart import tie_block

pytestmark = pytest.mark.slow

PAPER = {"repeats": "allow", "fill": False}


def figures(row):
    return pytest.approx([row[key] for key in ("hr", "mrr", "coverage")])


def evaluated(shop, spec):
    (result,) = nextclick.evaluate(shop.clicks, spec, **PAPER).results
    return [result.hr, result.mrr, result.coverage]


def test_overall(shop):
    study = studies.overall(shop.clicks)
    assert study.to_frame()["model"].gather([0, 7, -1]).to_list() == [
        "IKNN",
        "CKNN-DSM-EPCSR",
        "blend",
    ]
    assert evaluated(shop, "cknn") == figures(study.results[7])
    assert study.to_html().count("<svg") == 4
    assert "New and rare items" in str(study)


def test_candidates(shop):
    study = studies.candidates(shop.clicks)
    assert evaluated(shop, "cknn:similarity=cosine,candidates=epcs") == figures(study.results[1])
    assert study.to_html().count("<svg") == 6


@pytest.mark.parametrize("candidates", ["original", "epcsr"])
def test_the_shared_grid_equals_separate_runs(shop, candidates):
    study = studies.similarity(shop.clicks, candidates=candidates)
    assert len(study.results) == 121
    for row in study.results[::17]:
        assert evaluated(
            shop, f"cknn:lam={row['lam']},beta={row['beta']},candidates={candidates}"
        ) == figures(row)
    assert study.to_html().count("<svg") == 9


def test_a_tied_target_ranks_in_the_middle_of_its_block():
    items, scores = np.array([4, 5, 6, 7]), np.array([3, 2, 2, 2])
    assert [tie_block(items, scores, target, 10) for target in (4, 5, 9)] == [
        (1, 1),
        (3, 3),
        (7.5, 6),
    ]


def test_coldstart(shop):
    study = studies.coldstart(shop.clicks, first=3000)
    rows = {row["method"]: row for row in study.results}
    assert rows["Capacity, hops"]["incertitude"] < rows["Capacity"]["incertitude"]
    assert rows["Double rank"]["incertitude"] < rows["Co-occurrence"]["incertitude"]
    assert "Long-tail share" in study.to_html()


def test_capacity():
    last = studies.capacity(transactions=2000, items=500).to_frame().filter(transactions=2000)
    assert last.sort("megabytes")["structure"][0] == "Forest"
    assert last["edges"].n_unique() == 1


def test_equal_results_are_called_a_tie_and_the_source_is_cited():
    pairs = log(*["a b", "c d"] * 60)
    for study in (studies.overall(pairs, paper_only=True), studies.candidates(pairs)):
        assert " tie for the best HR@20" in study.verdict
        assert all(part in str(study) for part in ("arXiv:1807.05739", "diffusion-based", "EPCSR"))
    assert studies.similarity(pairs).verdict.endswith("a tie.")
    cold = studies.coldstart(pairs)
    assert cold.verdict.count("a tie of") == 2
    assert all(part in cold.to_html() for part in ("Boubekki", "Bicriterion"))


def test_a_clear_lead_is_not_a_tie():
    sessions = np.arange(400) // 2
    assert not is_tie(np.tile([1, 0, 0, 0], 100), sessions)
    assert is_tie(np.tile([1, 0, -1, 0], 100), sessions)
