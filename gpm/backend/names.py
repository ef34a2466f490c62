"""What a PyMC model records about one vector of indicators, for `Model.complete` to read."""

from typing import NamedTuple, Self


class Names(NamedTuple):
    """Each starts with the name of the indicators, so that a model may hold several vectors."""

    prior: str
    """`ModelSpace.signature`, unless the user has replaced that prior."""
    has_own_prior: str
    has_offset: str
    offset: str
    sums: str
    slice_number: str
    log_bayes_factor: str
    inflation: str
    shortfall: str

    @classmethod
    def of(cls, var_name: str) -> Self:
        return cls(*(f"{var_name}_{field}" for field in cls._fields))
