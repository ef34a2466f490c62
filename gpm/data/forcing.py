"""Changing which terms are forced, from the statistics alone."""

from dataclasses import replace

import numpy as np

from gpm.basics.arrays import Flags
from gpm.data.assembly import checked_statistics, refuse_few_rows
from gpm.data.design import Design
from gpm.data.statistics import Moments, Statistics, project
from gpm.data.terms import Terms


def with_forced_terms(design: Design, forced: Flags, normal: bool) -> Design:
    """The design that `always` would have given for these terms. It needs no pass over the rows."""
    terms, centring = replace(design.terms, forced=forced), design.centring
    moments = moments_behind(design.statistics, design.terms)
    refuse_few_rows(moments.n, moments.absorbed + int(terms.forced_columns.sum()))
    statistics = checked_statistics(design.response, terms, moments, normal)
    if centring:
        plain = project(moments_behind(centring.statistics, design.terms), terms, overwrite=True)
        centring = replace(centring, statistics=plain)
    return replace(design, terms=terms, statistics=statistics, centring=centring)


def moments_behind(statistics: Statistics, terms: Terms) -> Moments:
    """The inverse of `project`."""
    forced, factor = np.append(terms.forced_columns, False), statistics.forced_factor
    triangle, count = factor[1:, 1:], len(factor) - 1
    on_forced = np.column_stack([statistics.columns_on_forced, statistics.response_on_forced])
    scales = np.append(statistics.column_scales, statistics.response_scale)
    root = np.zeros((len(forced), count + len(statistics.response)))
    root[forced, :count] = triangle.T
    root[~forced, :count] = (triangle @ on_forced[1:]).T
    root[~forced, count:] = np.vstack([statistics.columns, statistics.response]) * scales[:, None]
    means = np.empty(len(forced))
    means[forced] = factor[0, 1:] / factor[0, 0]
    means[~forced] = on_forced[0] + means[forced] @ on_forced[1:]
    weight = float(factor[0, 0] ** 2)
    return Moments(statistics.n, weight, statistics.log_weights, means, root, statistics.absorbed)
