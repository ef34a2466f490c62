"""The columns, used or not, that might be what groups the rows. The verdict looks at each."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags
from gpm.data.design import Clustering

_FEWEST_GROUPS = 6
_MOST_COLUMNS = 12
"""Labels come first, and then whole numbers."""


def clusterings(frame: pd.DataFrame, kept: Flags, taken: Collection[str]) -> list[Clustering]:
    """For the `kept` rows. The `taken` columns have another role, such as the response's."""
    kinds = [dtype.kind for dtype in frame.dtypes.tolist()]
    places = [at for wanted in ("OU", "iu") for at, kind in enumerate(kinds) if kind in wanted]
    found = []
    for place in places[:_MOST_COLUMNS]:
        if (name := frame.columns[place]) in taken:
            continue
        values, is_number = frame.iloc[:, place].array[kept], kinds[place] in "iu"
        with suppress(TypeError, NotImplementedError):  # Lists and the like are no labels.
            codes, levels = pd.Series(values).factorize(sort=is_number, use_na_sentinel=False)
            if _FEWEST_GROUPS <= len(levels) <= len(codes) / 2:
                small = codes.astype(np.min_scalar_type(len(levels)))
                found.append(Clustering(name, small, is_number))
    return found
