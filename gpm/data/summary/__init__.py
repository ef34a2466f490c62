"""A design from summary statistics: t statistics, the columns' correlations and n."""

from gpm.data.summary.build import from_summary

__all__ = ["from_summary"]
