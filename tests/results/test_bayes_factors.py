"""A term's log Bayes factor is a value, or a finite bound that is marked as one."""

import numpy as np
import pandas as pd
import pytest
from results import ENGINES, run

import gpm

both = pytest.mark.parametrize("engine", ENGINES)


def true_values(model):
    """From the reference's log marginals, summed in logarithms."""
    gamma, space = gpm.reference.posterior(model).gamma, model.problem.space
    names = np.array(model.design.terms.candidates)
    priors = space.log_weight(gamma)
    scores = priors + [gpm.reference.log_marginal(model, names[on == 1]) for on in gamma]

    def log_odds(logs, inside):
        return np.logaddexp.reduce(logs[inside]) - np.logaddexp.reduce(logs[~inside])

    return pd.Series([log_odds(scores, on) - log_odds(priors, on) for on in gamma.T == 1], names)


def normal_frame(n):
    return pd.DataFrame(np.random.default_rng(0).standard_normal((n, 3)), columns=["a", "b", "e"])


@both
def test_evidence_past_the_range_of_a_float(engine):
    model = gpm.Model("y ~ a + b", normal_frame(1000).eval("y = 2 * a + e"))
    idata, truth = run(model, engine), true_values(model)
    table = gpm.inclusion(idata)
    assert list(table.is_bound) == [True, False]
    assert 600 < table.log_bayes_factor["a"] < truth["a"]
    assert table.log_bayes_factor["b"] == pytest.approx(truth["b"], abs=0.01)


@both
def test_a_probability_of_zero(engine):
    data = normal_frame(400).assign(f=(np.arange(400) % 20).astype(str)).eval("y = a + e")
    model = gpm.Model("y ~ a + C(f)", data, prior=gpm.FixedG(1e40))
    found = gpm.inclusion(run(model, engine, draws=200)).iloc[-1]
    assert found.is_bound
    assert true_values(model).iloc[-1] < found.log_bayes_factor < -5


@both
def test_a_parent_that_its_child_holds_in_is_not_overstated(engine):
    model = gpm.Model("y ~ a * b", normal_frame(200).eval("y = 0.7 * a * b + e"))
    table, truth = gpm.inclusion(run(model, engine)).iloc[:2], true_values(model).iloc[:2]
    assert table.log_bayes_factor.between(5, truth + 1e-6).all()
    assert list(table.is_bound) == list(table.log_bayes_factor < truth - 1e-6)


def test_the_report_marks_a_bound(tmp_path):
    model = gpm.Model("y ~ a + b", normal_frame(1000).eval("y = 2 * a + e"))
    gpm.write_report(run(model, "enumerate", draws=50), tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<td>≥ 6") == 1
