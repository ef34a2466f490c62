"""The two papers' experiments, and measurements for choosing a prior. See `docs/papers.md`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpm.basics import validate

if TYPE_CHECKING:
    from gpm.studies.runner import Outcome

STUDIES = {
    "table1": ("simulations", "Table 1 of the g-prior paper: the true model's probability"),
    "table1-spread": ("simulations", "how one of its settings varies with the coefficients"),
    "table1-exact": ("simulations", "one of its settings over all 2^29 models, and sampled"),
    "figures": ("simulations", "Figures 1 and 2: a null and a sparse model"),
    "approximation": ("theory", "the error of the closed-form Bayes factor"),
    "consistency": ("theory", "the true model's probability as p = n^b grows"),
    "model-false": ("theory", "the chosen model's distance from a truth that no model holds"),
    "information": ("theory", "Bayes factors as the fit becomes perfect"),
    "rule": ("rule", "Tables 1 to 3 of the paper on selection by tests: rates of mis-selection"),
    "priors": ("tradeoffs", "false and missed terms, and prediction error, by prior"),
}
"""For each name, the module whose list `STUDIES` has it, and what it measures."""


def run_study(name: str, path: str | os.PathLike[str], **options: Any) -> "Outcome":
    """Run or resume the named study, whose results are kept at `path`.

    The options are `replications`, `quick`, `random_seed`, `cores`, `client` and `progressbar`.
    """
    from gpm.studies.runner import run

    module = import_module(f"gpm.studies.{STUDIES[validate.choice('name', name, STUDIES)][0]}")
    return run(next(study for study in module.STUDIES if study.name == name), path, **options)
