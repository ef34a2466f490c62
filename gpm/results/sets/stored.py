"""What a result keeps of its sets, and the sets of a result at any level."""

import numpy as np
import xarray as xr

from gpm.basics import validate
from gpm.basics.arrays import Flags
from gpm.results.layout import figures_of
from gpm.results.sets.neighbours import LEAST_PROBABILITY, MOST_PROBABILITY, Neighbours
from gpm.results.sets.search import USUAL_PROBABILITY, CredibleSet, find_sets


def as_variables(sets: list[CredibleSet], neighbours: Neighbours, forced: Flags) -> xr.Dataset:
    """For the figures of a result. `sets` and `neighbours` count among the candidate terms."""
    candidates = np.flatnonzero(~forced)
    numbers, probabilities = np.zeros(len(forced), np.int64), np.zeros(len(forced))
    shared, places = np.zeros(len(forced), np.int8), np.zeros(len(forced), np.int32)
    for number, found in enumerate(sets, start=1):
        members = candidates[found.terms]
        numbers[members], probabilities[members] = number, found.probability
        shared[members] = found.is_shared
    variables = xr.Dataset(
        {
            "credible_set": ("term", numbers),
            "set_probability": ("term", probabilities),
            "set_is_shared": ("term", shared),
        }
    )
    if len(neighbours.terms):
        places[candidates[neighbours.terms]] = 1 + np.arange(len(neighbours.terms))
        variables["neighbour_number"] = "term", places
        variables["neighbour_percent"] = ("neighbour", "other_neighbour"), neighbours.percent
    return variables


def sets_of(idata: xr.DataTree, prob: float = USUAL_PROBABILITY) -> list[CredibleSet]:
    """The sets, as positions among all terms. A forced term is in none."""
    figures = figures_of(idata)
    if not LEAST_PROBABILITY <= validate.number("prob", prob) <= MOST_PROBABILITY:
        raise ValueError(f"prob must be from {LEAST_PROBABILITY} to {MOST_PROBABILITY}; got {prob}")
    if prob == USUAL_PROBABILITY and "credible_set" in figures:
        return stored_sets(figures)
    inclusion = np.where(idata["design/forced"].values, 0, figures["inclusion"].values)
    return find_sets(idata["posterior/gamma"].values, inclusion, neighbours_of(idata), prob)


def neighbours_of(idata: xr.DataTree) -> Neighbours:
    figures = figures_of(idata)
    if "credible_set" not in figures:  # Format 1 has no correlations.
        return Neighbours.of_draws(idata["posterior/gamma"].values, figures["inclusion"].values)
    if "neighbour_number" not in figures:
        return Neighbours(np.zeros(0, np.int64), np.zeros((0, 0), bool), None)
    numbers = figures["neighbour_number"].values
    terms = np.argsort(numbers)[np.count_nonzero(numbers == 0) :]
    places = numbers[terms] - 1
    percent = figures["neighbour_percent"].values[np.ix_(places, places)]
    return Neighbours(terms, percent > 0, percent)


def stored_sets(figures: xr.Dataset) -> list[CredibleSet]:
    """The 95% sets in `figures_of(idata)`, as positions among all terms. Format 1 has none."""
    if "credible_set" not in figures:
        return []
    inclusion, numbers, probabilities, shared = (
        figures.variables[name].values
        for name in ("inclusion", "credible_set", "set_probability", "set_is_shared")
    )
    order = np.argsort(-inclusion, kind="stable")
    order = order[numbers[order] > 0]
    groups = (order[numbers[order] == number] for number in np.unique(numbers[order]))
    return [
        CredibleSet(terms, float(probabilities[terms[0]]), bool(shared[terms[0]]))
        for terms in groups
    ]


def shared_signals(figures: xr.Dataset) -> list[tuple[list[str], float]]:
    """The names and the probability of each set that the terms' own probabilities would hide."""
    inclusion = figures.variables["inclusion"].values
    return [
        (figures["term"].values[found.terms].tolist(), found.probability)
        for found in stored_sets(figures)
        if found.hides_a_signal(inclusion)
    ]
