"""What a section of the report is made of. All text is escaped, unless it is `Markup`."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from gpm.basics.numerals import written

MOST_TABLE_ROWS = 200
_MOST_NAMED = 12

type Cell = Callable[[Any], str]
type Columns = Mapping[str, str | tuple[str, Cell]]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""
    """Also "note", for a quieter one."""


@dataclass(frozen=True)
class Items:
    lines: Sequence[str]


@dataclass(frozen=True)
class Printed:
    """Text whose lines are kept."""

    text: str
    style: str = ""
    """Also "ok" or "warning"."""


@dataclass(frozen=True)
class Image:
    address: str
    description: str

    @classmethod
    def of(
        cls, plot: Callable[..., Any], subject: Any, description: str, **options: Any
    ) -> "Image":
        """Draw one of `gpm.results.plots` as SVG in a data address."""
        image, figure = io.BytesIO(), Figure()
        plot(subject, figure=figure, **options)
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
        encoded = base64.b64encode(image.getvalue()).decode()
        return cls(f"data:image/svg+xml;base64,{encoded}", description)


@dataclass(frozen=True)
class Tabular:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    wordy: int | None = None
    """The place of a column of text, beside the first."""

    @classmethod
    def of(cls, frame: pd.DataFrame, first: str, columns: Columns) -> "Tabular":
        """The index under the title `first`, and some columns with their titles and formats."""
        header, cells = [first], [[_plain(label) for label in frame.index]]
        for name, given in columns.items():
            title, cell = (given, written) if isinstance(given, str) else given
            header.append(title)
            cells.append([cell(value) if value == value else "–" for value in frame[name]])
        return cls(header, list(zip(*cells, strict=True)))


type Block = Heading | Text | Items | Printed | Image | Tabular


def term(name: str) -> Markup:
    return Markup('<span class="term">{}</span>').format(name)


def terms(names: Iterable[str]) -> Markup:
    """Side by side, as a model."""
    return Markup(" ").join(map(term, names)) or Markup("the intercept alone")


def in_words(parts: Iterable[str], most: int = _MOST_NAMED) -> Markup:
    """As "a, b and c"."""
    listed = list(parts)
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return Markup(" and ").join(filter(None, [Markup(", ").join(listed[:-1]), *listed[-1:]]))


def sentence(template: str, *parts: object) -> Markup:
    """Fill in a template of the report's own. Parts that are not `Markup` are escaped."""
    return Markup(template).format(*parts)


def part_of(shown: int, whole: int) -> str:
    return f" These are the {shown:,} most probable of {whole:,}." if shown < whole else ""


def _plain(label: object) -> str:
    return label if isinstance(label, str) else str(label)
