"""The largest designs that gpm builds. Each limit is checked before the memory is taken."""

MOST_ROWS = 20_000_000
MOST_COLUMNS = 200_000
MOST_CELLS = 100_000_000
MOST_STREAMED_COLUMNS = 2_000
"""Streamed data has no limit on rows or cells."""
MOST_LEVELS = 1_000
"""For the levels of a factor, and the columns of a spline or a polynomial."""
MOST_LEVELS_AS_COLUMNS = 100
"""Under normal errors, a forced factor of more levels is absorbed."""
MOST_DISTINCT_TEXTS = 20_000
"""So many of a column's texts are compared for spelling, or looked at in a stream."""
MOST_GROUPS = 1_000_000
"""For the levels of a random intercept or an absorbed factor, which take no columns."""
MOST_ORDER = 8
"""For the variables in one interaction."""


def refuse_over(limit: int, count: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise ValueError(f"{count:,} {what} are over the limit of {limit:,}{advice}")


def refuse_oversized(rows: int, columns: int) -> None:
    """Refuse a matrix that is too large to hold in memory."""
    advice = ". Tall data can be streamed from Parquet files or a Dask data frame"
    refuse_over(MOST_COLUMNS, columns, "columns")
    refuse_over(MOST_ROWS, rows, "rows", advice)
    refuse_over(MOST_CELLS, rows * columns, f"cells ({rows:,} rows × {columns:,} columns)", advice)
