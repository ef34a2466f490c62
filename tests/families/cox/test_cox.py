"""Cox's model, against R's survival 3.5-3, the true integral and the reference scorer."""

import numpy as np
import pandas as pd
import pytest
from known import DATA, PRIORS
from numpy.testing import assert_allclose
from problems import z_scores
from responses import survival_frame
from results import run

import gpm
from gpm.families.cox.risk_sets import RiskSets, arranged
from gpm.families.cox.working import working_moments
from gpm.reference.cox import PartialLikelihood

EVERY_TERM = "trt + celltype + karno + diagtime + age + prior"
COXPH = {
    (f"Surv(time, event) ~ {EVERY_TERM}", None): (-505.449054918058, -474.397111714723),
    (f"Surv(month, event) ~ {EVERY_TERM}", None): (-506.433679117524, -477.587429648032),
    (f"Surv(month, event) ~ {EVERY_TERM}", "w"): (-506.14643711627, -474.567644061392),
    ("Surv(time, event) ~ trt + celltype + karno + offset(age / 50)", None): (
        -505.965265244808,
        -479.049546965052,
    ),
}
"""coxph's log likelihood of the null and the full model, by formula and weights."""


def exact(data, formula="Surv(time, event) ~ .", **options):
    idata = run(gpm.Model(formula, data, **options), "enumerate", draws=5)
    return gpm.inclusion(idata).probability


def objections(data, formula="Surv(time, event) ~ .", **options):
    idata = run(gpm.Model(formula, data, **options), "enumerate", draws=50)
    return {objection.kind: objection.text for objection in gpm.diagnose(idata).objections}


@pytest.mark.parametrize(("formula", "weights"), COXPH)
def test_the_likelihood_is_that_of_coxph(formula, weights):
    data = gpm.load_data("veteran")
    data["month"], data["w"] = np.ceil(data.time / 30), 0.5 + np.arange(1, 138) % 4 / 3
    model = gpm.Model(formula, data, weights=weights, prior=gpm.BIC())
    (null, full), terms = COXPH[formula, weights], model.design.terms
    penalty = len(terms.columns) * np.log(model.family.count_rows(model.design)) / 2
    score = model.problem.log_bayes_factors(np.ones((1, len(terms.names)), np.int8))[0]
    assert model.problem.log_null_marginal == pytest.approx(null, abs=1e-8)
    assert score + penalty == pytest.approx(full - null, abs=1e-6)
    assert gpm.reference.log_marginal(model, terms.names) + penalty == pytest.approx(full, abs=1e-6)


@pytest.mark.parametrize("prior", ["fixed-g-n", "robust"])
def test_both_engines_match_the_true_integral(prior):
    table = pd.read_csv(DATA / "family_inclusion.csv", index_col="term")
    truth = table.probability[(table.data == "veteran") & (table.prior == prior)]
    priors = {"prior": PRIORS[prior], "model_prior": gpm.BetaBinomial(1, 1)}
    data = gpm.load_data("veteran")
    enumerated = exact(data, **priors)
    assert_allclose(enumerated[truth.index], truth, atol=0.005)
    sampled = run(gpm.Model("Surv(time, event) ~ .", data, **priors), "sample", draws=300)
    assert z_scores(sampled, enumerated).abs().max() < 4.5


@pytest.mark.parametrize("prior", [gpm.HyperGN(), gpm.FixedG("n"), gpm.BIC()], ids=repr)
def test_ties_weights_an_offset_and_a_forced_term_match_the_reference(prior):
    data = survival_frame(n=60, rounded=True).assign(w=np.resize([1, 2, 3], 60))
    formula = "Surv(time, event) ~ a + b + f + offset(c / 3)"
    model = gpm.Model(formula, data, prior=prior, weights="w", always=["b"])
    idata, expected = run(model, "enumerate", draws=500), gpm.reference.posterior(model)
    assert_allclose(gpm.inclusion(idata).probability, expected.inclusion, atol=1e-3)
    assert float(idata["exact/log_evidence"]) == pytest.approx(expected.log_evidence, abs=0.02)
    beta = idata["posterior/beta"]
    assert_allclose((beta.mean(("chain", "draw")) - expected.mean) / expected.sd, 0, atol=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_the_working_problem_has_the_slope_and_information_and_keeps_dependence(seed):
    data = survival_frame(n=40, seed=seed, rounded=seed > 0)
    weights = [None, None, np.resize([1, 3], 40), np.resize([0.7, 1.9], 40)][seed]
    rows = gpm.Model("Surv(time, event) ~ .", data, weights=weights).design.rows
    sets = RiskSets.of(arranged(rows))
    X = sets.rows.X
    X[:, 2] = X[:, 0] - 3 * X[:, 1]
    beta = np.random.default_rng(seed).normal(size=X.shape[1])
    root = working_moments(sets, X @ beta, np.zeros(len(X))).root
    slope, information = PartialLikelihood(sets.rows).derivatives(X, X @ beta, np.zeros(0))
    assert_allclose(root[:-1] @ root[:-1].T, information, atol=1e-10)
    assert_allclose(root[:-1] @ root[-1], slope + information @ beta, atol=1e-9)
    assert_allclose(root[2], root[0] - 3 * root[1], atol=1e-13)


@pytest.mark.parametrize(("most", "tolerance"), [(3, 1e-6), (200, 2e-3)])
def test_whole_weights_are_repeated_rows(most, tolerance):
    data = survival_frame(n=30, rounded=True)
    weights = np.random.default_rng(0).integers(1, most + 1, 30)
    models = [
        gpm.Model("Surv(time, event) ~ .", data, weights=weights),
        gpm.Model("Surv(time, event) ~ .", data.loc[data.index.repeat(weights)]),
    ]
    weighted, repeated = (
        each.problem.log_bayes_factors(np.eye(4, dtype=np.int8)) for each in models
    )
    assert_allclose(weighted, repeated, rtol=tolerance, atol=1e-3)


def test_only_the_order_of_the_times_and_the_meaning_of_the_status_count():
    data = survival_frame(rounded=True)
    expected, noise = exact(data), 1 + np.resize([0, 2e-16], len(data))
    for same in (
        data.assign(time=data.time - data.time.min()),
        data.assign(time=data.time**3 * noise),
        data.assign(event=data.event == 1),
        data.assign(event=data.event + 1),
        data.sample(frac=1, random_state=0),
    ):
        assert_allclose(exact(same), expected, atol=1e-4)
    model = gpm.Model("Surv(time, event) ~ .", data.assign(event=data.event + 1))
    assert "The status 2 is read as an event, and 1 as censored" in repr(model.with_priors())
    arrays = gpm.Model.from_arrays(data[["a", "b"]], data.time, event=data.event)
    found = gpm.inclusion(run(arrays, "enumerate", draws=5)).probability
    assert_allclose(found, exact(data, "Surv(time, event) ~ a + b"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"event": 0}, "has no event"),
        ({"event": lambda d: (d.index < 2) * 1}, "too few events: at least 3"),
        ({"event": lambda d: d.index % 3}, r"codes '0', '1', '2'.*time, event == 2"),
        ({"time": lambda d: d.time.mask(d.index == 7, -1)}, "negative; row 7"),
        ({"time": 5}, "every event .* has the time 5"),
    ],
)
def test_a_response_that_cannot_be_read_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        gpm.Model("Surv(time, event) ~ .", survival_frame().assign(**change))


def test_the_family_and_the_form_of_the_response_must_agree():
    with pytest.raises(ValueError, match="needs a response Surv"):
        gpm.Model("time ~ a", survival_frame(), family="cox")
    with pytest.raises(ValueError, match="needs family 'cox'"):
        gpm.Model("Surv(time, event) ~ a", survival_frame(), family="t")


def test_a_level_that_is_never_at_risk_is_named():
    data = survival_frame()
    data.loc[0, ["time", "event", "f"]] = 0, 0, "z"
    with pytest.raises(ValueError, match=r"'f\[.*censored before the first event"):
        gpm.Model("Surv(time, event) ~ .", data)


def test_a_monotone_likelihood_stays_finite_unless_the_term_is_forced():
    data = survival_frame()
    data["spared"] = (data.event == 0) * 1.0
    assert "'spared'" in objections(data)["separation"]
    assert exact(data)["spared"] > 0.99
    with pytest.raises(ValueError, match="'spared' separate"):
        exact(data, always=["spared"])


@pytest.mark.parametrize("prior", [gpm.Robust(), gpm.FixedG("n"), gpm.BIC()], ids=repr)
@pytest.mark.parametrize("leak", [pd.Series.rank, np.sqrt])
def test_a_predictor_that_orders_all_times_is_certain_and_objected_to(leak, prior):
    data = survival_frame().assign(c=lambda data: leak(data.time))
    assert exact(data, prior=prior)["c"] > 0.99
    assert "'c'" in objections(data, prior=prior)["separation"]


def test_risks_beyond_the_range_of_a_float_match_the_reference():
    data = survival_frame(rounded=True)
    data.loc[0, ["time", "event", "a"]] = 0, 1, 2000
    model = gpm.Model("Surv(time, event) ~ a + b", data, prior=gpm.BIC())
    idata = run(model, "enumerate", draws=100)
    assert float(idata["exact/log_evidence"]) == pytest.approx(
        gpm.reference.posterior(model).log_evidence, abs=1e-4
    )
    assert 0.05 < model.survival(idata, data.iloc[[1]].assign(a=0), 5)["mean"].item() < 0.5


def test_dependent_columns_are_never_in_together():
    with pytest.warns(UserWarning, match="linearly dependent"):
        model = gpm.Model("Surv(time, event) ~ a + b + I(a - 2 * b)", survival_frame(rounded=True))
    scores = model.problem.log_bayes_factors(np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1]], np.int8))
    assert scores[0] == -np.inf
    assert scores[1] == pytest.approx(scores[2], abs=1e-3)


def test_wide_data_finds_its_terms():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 400))
    time = rng.exponential(size=120) / np.exp(1.2 * X[:, 0] - X[:, 1])
    model = gpm.Model.from_arrays(X, time.clip(max=2), event=time < 2)
    idata = run(model, "sample", draws=100, chains=2)
    assert gpm.median_model(idata) == ["x1", "x2"]


def test_hazards_that_cross_are_objected_to_and_the_advice_finds_the_term():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=400), "arm": np.arange(400) % 2, "status": 1})
    data["time"] = (rng.exponential(size=400) / np.exp(data.a / 2)) ** (
        1 + data.arm
    ) * 0.8**data.arm
    text = objections(data, "Surv(time, status) ~ a + arm")["proportional hazards"]
    assert "the hazard ratio of 'arm' falls" in text
    early = text[text.index("Surv(") : text.index(", and then")]
    assert exact(data, f"{early} ~ a + arm")["arm"] > 0.99


def test_proportional_hazards_seldom_meet_an_objection():
    assert sum(bool(objections(survival_frame(seed=seed))) for seed in range(20)) <= 1


def test_a_mistyped_predictor_is_named():
    data = survival_frame().rename(index="id{}".format)
    data.loc[data.time.idxmax(), "a"] = 999
    assert (
        f"Row {data.time.idxmax()!r} lies far from the others in 'a'"
        in objections(data)["leverage"]
    )
