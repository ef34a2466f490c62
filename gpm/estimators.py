"""scikit-learn estimators over `Model.from_arrays`. Nothing else imports scikit-learn."""

import warnings
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.data.assembly import forced_flags
from gpm.data.rank import PerfectFitError, SingularWarning
from gpm.data.terms import column_names
from gpm.families.base import Family
from gpm.model import Model
from gpm.priors.g import GPrior
from gpm.priors.models import ModelPrior
from gpm.results import tables
from gpm.results.coefficients.table import coefficients
from gpm.results.verdict import Diagnosis, diagnose

try:
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LinearRegression
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "BMARegressor and BMAClassifier need scikit-learn 1.6 or later, which is gpm's extra "
        '"sklearn". Install it with: pip install "scikit-learn>=1.6"'
    ) from error

_REGRESSION_FAMILIES = ("gaussian", "t", "poisson", "negativebinomial", "gamma")
_MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_FEWEST_ROWS = 3
_EXACT_SECONDS = 0.5
"""Sampling takes less than this, and cross-validation fits many times."""


class _Averager(BaseEstimator):
    """What the two estimators share."""

    model_: Model | None
    penalty = "l1"
    """No lasso is fitted. By this mark SelectFromModel knows an estimator that zeroes what it
    drops, and keeps all the rest. Without it, it would keep what is above the mean importance."""

    def __init__(
        self,
        *,
        prior: GPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: Sequence[str] = (),
        max_size: int | None = None,
        target_mcse: float = 0.01,
        budget: int = 50,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.model_prior = model_prior
        self.always = always
        self.max_size = max_size
        self.target_mcse = target_mcse
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def feature_importances_(self) -> Floats:
        """The inclusion probability of each feature of the median model, and 0 for the others."""
        check_is_fitted(self)
        return np.where(self.support_, self.inclusion_, 0.0)

    @property
    def coef_(self) -> NoReturn:
        raise AttributeError(
            "the averaged coefficients are in slopes_. There is no coef_, because scikit-learn's "
            "selectors would rank features by its size, which depends on their units"
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _feature_names(self) -> list[str]:
        """Those of a data frame, or else scikit-learn's x0, x1, …."""
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _average(self, X: Any, y: Any, family: str | Family) -> None:
        names = self._feature_names()
        with warnings.catch_warnings():
            # One-hot encoders and small folds give dependent columns as a matter of course.
            warnings.simplefilter("ignore", SingularWarning)
            model = Model.from_arrays(
                X,
                y,
                names=names,
                family=family,
                prior=self.prior,
                model_prior=self.model_prior,
                always=self.always,
                max_size=self.max_size,
            )
        idata = model.fit(
            target_mcse=self.target_mcse,
            budget=self.budget,
            exact_seconds=_EXACT_SECONDS,
            cores=effective_n_jobs(self.n_jobs),
            random_seed=check_random_state(self.random_state).randint(2**31 - 1),
            progressbar=False,
            log_engine=False,
            log_verdict=False,
        )
        if "sampled" in idata.children:
            self._warn_unless_converged(diagnose(idata))
        means = coefficients(idata)["mean"].to_numpy(copy=True)
        self.model_, self.idata_ = model, idata
        self.intercept_, self.slopes_ = float(means[0]), means[1:]
        self.inclusion_ = tables.inclusion(idata)["probability"].to_numpy(copy=True)
        self.support_ = np.isin(names, tables.median_model(idata))

    def _warn_unless_converged(self, verdict: Diagnosis) -> None:
        if verdict.mixed and verdict.largest_mcse <= self.target_mcse:
            return
        faults = [each.text for each in verdict.objections if each.kind == "mixing"]
        advice = "Raise budget, or hold the models' size down with max_size or model_prior."
        message = " ".join([verdict.summary, *faults, advice])
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self, "slopes_")
        return validate_data(self, X, reset=False, **_MATRIX)

    def _forecast(self, X: Any, interval: str) -> pd.DataFrame:
        assert self.model_ is not None
        return self.model_.predict(self.idata_, X, interval=interval)


class BMARegressor(RegressorMixin, _Averager):
    """Regression, averaged over the subsets of the features.

    `family` is "gaussian", "t", "poisson", "negativebinomial" or "gamma". `prior`, `model_prior`,
    `always` and `max_size` go to `Model.from_arrays`, and `target_mcse` and `budget` to its `fit`.

    A fitted estimator has each feature's probability in `inclusion_`, the median model in
    `support_`, and the averaged coefficients in `slopes_` and `intercept_`. `model_` and `idata_`
    are for the rest of gpm. They are None for a target with no noise, which one model fits exactly.
    """

    def __init__(
        self,
        *,
        family: str | Family = "gaussian",
        prior: GPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: Sequence[str] = (),
        max_size: int | None = None,
        target_mcse: float = 0.01,
        budget: int = 50,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.family = family
        super().__init__(
            prior=prior,
            model_prior=model_prior,
            always=always,
            max_size=max_size,
            target_mcse=target_mcse,
            budget=budget,
            n_jobs=n_jobs,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        name = self.family.name if isinstance(self.family, Family) else self.family
        validate.choice("family", name, _REGRESSION_FAMILIES)
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=_FEWEST_ROWS, **_MATRIX)
        try:
            self._average(X, y.astype(float), self.family)
        except PerfectFitError as perfect:
            self._fit_exactly(X, y, perfect)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean and, with `return_std`, the sd of a new observation."""
        X = self._new_rows(X)
        if self.model_ is None or self.model_.family.link == "identity":
            mean = X @ self.slopes_ + self.intercept_
        else:
            mean = self._forecast(X, "mean")["mean"].to_numpy(copy=True)
        if not return_std:
            return mean
        if self.model_ is None:
            return mean, np.zeros_like(mean)
        return mean, self._forecast(X, "observation")["sd"].to_numpy(copy=True)

    def _fit_exactly(self, X: Any, y: Floats, perfect: PerfectFitError) -> None:
        """As the noise vanishes, all probability goes to the smallest model that fits."""
        if self.max_size is not None and len(perfect.columns) > self.max_size:
            raise perfect
        names = self._feature_names()
        support = np.isin(column_names(names), perfect.columns) | forced_flags(self.always, names)
        self.model_ = self.idata_ = None
        self.support_, self.inclusion_ = support, support.astype(float)
        self.intercept_, self.slopes_ = float(y.mean()), np.zeros(len(names))
        if support.any():
            kept = X[:, support].toarray() if issparse(X) else X[:, support]
            sizes = np.ptp(kept, axis=0).clip(min=np.finfo(float).tiny)
            line = LinearRegression().fit((kept - kept[0]) / sizes, y)
            self.slopes_[support] = line.coef_ / sizes
            self.intercept_ -= float(kept.mean(axis=0) @ self.slopes_[support])


class BMAClassifier(ClassifierMixin, _Averager):
    """Logistic regression for two classes, averaged over the subsets of the features.

    The parameters and attributes are those of `BMARegressor`, without `family`. The coefficients
    are for the log odds of `classes_[1]`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, ensure_min_samples=_FEWEST_ROWS, **_MATRIX)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise ValueError(f"y needs two classes, but has one class: {classes[0]}")
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes):,} classes: "
                "wrap BMAClassifier in sklearn.multiclass.OneVsRestClassifier"
            )
        self._average(X, codes, "bernoulli")
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The posterior mean of the chance of each of `classes_`."""
        chance = self._forecast(self._new_rows(X), "mean")["mean"].to_numpy()
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
