"""The result that a report is about, with the tables that several of its sections read."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import xarray as xr

from gpm.families.base import Family
from gpm.results import tables
from gpm.results.coefficients.table import coefficients, family_of
from gpm.results.reweighting import sensitivity_to_size
from gpm.results.sets import SharedSet, shared_sets
from gpm.results.verdict import Diagnosis, diagnose


@dataclass(frozen=True, eq=False)
class Subject:
    idata: xr.DataTree
    given_sensitivity: pd.DataFrame | None

    @cached_property
    def family(self) -> Family:
        return family_of(self.idata)

    @property
    def response(self) -> str:
        return self.idata.attrs["response"]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.idata)

    def marked(self, role: str) -> list[str]:
        """The terms that are a "treatment", or a "confounder" that is kept for it."""
        design = self.idata["design"]
        return design["term"].values[design[role].values != 0].tolist() if role in design else []

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        """With the column `forced`, the most probable term first."""
        table = tables.inclusion(self.idata)
        kept = table.index.isin(self.marked("confounder"))
        table = table.assign(forced=kept | (self.idata["design/forced"].values != 0))
        return table.sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def candidates(self) -> pd.Series:
        """The probabilities of the terms that are not forced, the highest first."""
        return self.inclusion["probability"][~self.inclusion["forced"]]

    @cached_property
    def shared_sets(self) -> list[SharedSet]:
        return shared_sets(self.idata)

    @cached_property
    def given_inclusion(self) -> pd.DataFrame:
        """The coefficients, as ratios if the family has them, with each one's `term`."""
        table = coefficients(self.idata, conditional=True, ratios=self.family.ratio is not None)
        owners = self.idata["design/term"].values[self.idata["design/term_of_column"].values]
        return table.iloc[-len(owners) :].assign(term=owners)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """For the terms that are not forced."""
        given = self.given_sensitivity
        table = sensitivity_to_size(self.idata) if given is None else given
        return table.loc[self.candidates.index]
