"""Levels that differ only in case, spacing or the way that accents are encoded."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from gpm.basics.messages import listed
from gpm.data.text.cells import Cells

_GENOTYPE = re.compile(r"(?:([^\W\d])\W?\1\W?)+")
"""Such as aa, a/a and aabb, in which case tells the alleles apart."""


@dataclass(frozen=True, eq=False)
class Spellings:
    usual: dict[str, str]
    """The usual spelling of each key."""
    merged: list[tuple[str, str]]
    apart: list[str]
    """Levels in which case seems to have a meaning."""

    def parse(self, texts: pd.Series) -> pd.Series:
        return pd.Series(
            [self.usual.get(_key(text), text) for text in texts.tolist()], dtype=object
        )

    def told(self, name: str) -> str:
        pairs = ", ".join(f"{odd!r} into {usual!r}" for odd, usual in self.merged[:3])
        more = f" and {len(self.merged) - 3:,} more" if len(self.merged) > 3 else ""
        clauses = [f"merged {pairs}{more} in {name!r}"] if self.merged else []
        if self.apart:
            clauses.append(f"kept {listed(self.apart)} apart in {name!r}, though only case differs")
        return "; ".join(clauses) or f"merged levels of {name!r} that differ in outer spaces"


def spellings_of(cells: Cells, mentioned: Collection[str]) -> Spellings | None:
    """The usual spelling is one that the formula has `mentioned`, or else the commonest."""
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(cells.texts.tolist(), cells.counts.tolist(), strict=True):
        variants[_key(text)][text] += count
    if len(variants) == len(cells.texts):
        return None
    spellings = Spellings({}, [], [])
    for key, counts in variants.items():
        named = [text for text in counts if text in mentioned]
        if len(named) > 1 or _case_matters(key, counts, alone=len(variants) == 1):
            spellings.apart.extend(counts)
            continue
        usual = spellings.usual[key] = (
            named[0] if named else max(sorted(counts), key=counts.__getitem__)
        )
        spellings.merged.extend((text, usual) for text in counts if text != usual)
    return spellings


def _tidy(text: str) -> str:
    visible = re.sub("[\u200b-\u200d\ufeff]", "", text).replace("’", "'")
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def _key(text: str) -> str:
    return _tidy(text).casefold()


def _case_matters(key: str, variants: Collection[str], alone: bool) -> bool:
    """It does in genotypes, in codes such as aB3x, and if it is all that tells levels apart."""
    cases = {*map(_tidy, variants)}
    unusual = cases - {key, key.upper(), key.title(), key.capitalize()}
    return len(cases) > 1 and (alone or len(unusual) > 1 or bool(_GENOTYPE.fullmatch(key)))
