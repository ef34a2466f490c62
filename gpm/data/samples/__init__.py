"""The sample data sets. Their sources are in CREDITS.md."""

from importlib.resources import files
from typing import TYPE_CHECKING

from gpm.basics import validate

if TYPE_CHECKING:
    import pandas as pd

SAMPLES = {
    "uscrime": "uscrime.csv",
    "growth": "growth_fls.csv",
    "growth_fls": "growth_fls.csv",
    "tecator": "tecator.csv",
    "veteran": "veteran.csv",
    "birthwt": "birthwt.csv",
    "biochemists": "biochemists.csv",
}


def load_data(name: str) -> "pd.DataFrame":
    """A sample data set.

    - "uscrime", 47 rows × 15 predictors of `y`: Ehrlich (1973) and Vandaele (1978).
    - "growth", 72 × 41 predictors of `y`: Fernández, Ley and Steel (2001).
    - "tecator", 172 × 100 predictors of `fat`: Tecator AB.
    - "veteran", 137 × 6 predictors of `Surv(time, event)`: Kalbfleisch and Prentice (1980).
    - "birthwt", 189 × 8 predictors of the binary `y`: Hosmer and Lemeshow (1989).
    - "biochemists", 915 × 5 predictors of the count `y`: Long (1990).
    """
    import pandas as pd

    source = files(__name__) / SAMPLES[validate.choice("name", name, SAMPLES)]
    with source.open("rb") as file:
        return pd.read_csv(file)
