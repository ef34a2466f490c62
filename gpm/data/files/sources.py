"""Data that is read a batch of rows at a time."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals.dependencies import is_dask_dataframe

from gpm.basics.arrays import Ints
from gpm.data import limits

type Summarize[T] = Callable[[pd.DataFrame], T]
type Merge[T] = Callable[[T, T], T]

_BATCH_CELLS = 2_000_000
_READ_BUFFER_BYTES = 1 << 16


class Source(ABC):
    columns: list[str]

    @abstractmethod
    def batches(self, columns: Sequence[str], width: int) -> Iterator[pd.DataFrame]:
        """The rows in order. `width` is the number of columns that each row will become."""

    def fold[T](
        self, columns: Sequence[str], width: int, summarize: Summarize[T], merge: Merge[T]
    ) -> T:
        """Summarize each batch, and merge the summaries."""
        return reduce(merge, map(summarize, self.batches(columns, width)))


def source_of(data: Any) -> Source | None:
    """The source that `data` stands for, or None if it is in memory."""
    if isinstance(data, str | os.PathLike):
        return ParquetSource(Path(data).expanduser())
    return DaskSource(data) if is_dask_dataframe(data) else None


def _batch_rows(width: int) -> int:
    return max(_BATCH_CELLS // width, 1)


class ParquetSource(Source):
    """A Parquet file, or a folder of them. Folders named key=value add a factor."""

    def __init__(self, path: Path) -> None:
        import pyarrow.dataset as ds

        if not path.exists():
            raise ValueError(f"there is no file or folder {path}")
        root = path.resolve()
        try:
            self.dataset = ds.dataset(root, format="parquet")
            schemas = [fragment.physical_schema for fragment in self.dataset.get_fragments()]
        except pa.ArrowException:
            raise ValueError(
                f"{path} is not Parquet, or is damaged. Other files are read by gpm.read_table"
            ) from None
        self.keys = _partition_keys([Path(file).relative_to(root) for file in self.dataset.files])
        about = self.dataset.schema.pandas_metadata or {}
        self.index = [name for name in about.get("index_columns", []) if isinstance(name, str)]
        stored = dict.fromkeys(name for schema in schemas for name in schema.names)
        self.columns = [
            name for name in {**stored, **dict.fromkeys(self.keys)} if name not in self.index
        ]
        if not self.columns:
            raise ValueError(f"{path} holds no Parquet data")
        # Parquet gives back the categories of text, but not those of numbers.
        self.coded = [
            column["field_name"]
            for column in about.get("columns", [])
            if column["pandas_type"] == "categorical"
            and column["field_name"]
            in set(self.dataset.schema.names).difference(self.keys, self.index)
            and not pa.types.is_dictionary(self.dataset.schema.field(column["field_name"]).type)
        ]

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.count_rows(), len(self.columns)

    @cached_property
    def _categories(self) -> dict[str, pd.Index]:
        found: dict[str, set[Any]] = {name: set() for name in self.coded}
        for batch in self.dataset.to_batches(columns=self.coded) if found else ():
            for name, values in found.items():
                values.update(batch[name].drop_null().unique().to_pylist())
        return {name: pd.Index(sorted(values)) for name, values in found.items()}

    def read(self) -> pd.DataFrame:
        """All rows, with the labels that pandas stored."""
        limits.refuse_oversized(*self.shape)
        tables = [
            fragment.to_table(fragment.physical_schema) for fragment in self.dataset.get_fragments()
        ]
        files = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        tables = [
            table.drop_columns([key for key in self.keys if key in table.column_names])
            for table in tables
        ]
        try:
            frame = pa.concat_tables(tables, promote_options="permissive").to_pandas()
        except pa.ArrowException as error:
            raise ValueError(f"its files do not fit together: {error}") from None
        if frame.index.names == [None] and not frame.index.equals(pd.RangeIndex(len(frame))):
            frame.index.name = "row"  # as for the labels in a text file
        return self._with_factors(frame, files)

    def batches(self, columns: Sequence[str], width: int) -> Iterator[pd.DataFrame]:
        # A dataset's own scanner would hold whole row groups in memory, however large they are.
        import pyarrow.parquet as pq

        start = 0
        for number, path in enumerate(self.dataset.files):
            with pq.ParquetFile(path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as file:
                stored = [name for name in columns if name not in self.keys]
                for batch in file.iter_batches(_batch_rows(width), columns=stored):
                    frame = batch.to_pandas(ignore_metadata=True, date_as_object=False)
                    frame.index = pd.RangeIndex(start, start := start + batch.num_rows)
                    frame = frame.reindex(columns=stored)
                    yield self._with_factors(frame, np.full(len(frame), number))

    def _with_factors(self, frame: pd.DataFrame, files: Ints) -> pd.DataFrame:
        """`files` has the number of each row's file."""
        for name, values in self.keys.items():
            frame[name] = values.array[files]
        for name in set(self.coded).intersection(frame.columns):
            frame[name] = frame[name].astype(pd.CategoricalDtype(self._categories[name]))
        return frame


def _partition_keys(files: Sequence[Path]) -> pd.DataFrame:
    """For each file, the values that its folders' names give."""
    pairs = [[part.split("=", 1) for part in file.parts[:-1] if "=" in part] for file in files]
    keys = pd.DataFrame([{unquote(key): unquote(value) for key, value in one} for one in pairs])
    keys = keys.mask(keys == "__HIVE_DEFAULT_PARTITION__")
    for name in keys:
        if keys[name].dropna().astype(str).str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            keys[name] = keys[name].astype("Int64")
    return keys.astype("category")


class DaskSource(Source):
    """A Dask data frame, summarized where its partitions are, by the scheduler in use."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.columns = [str(name) for name in frame.columns]

    def _partitions(self, columns: Sequence[str]) -> list[Any]:
        wanted = set(columns)
        return self.frame[[name for name in self.frame.columns if str(name) in wanted]].to_delayed()

    def batches(self, columns: Sequence[str], width: int) -> Iterator[pd.DataFrame]:
        for partition in self._partitions(columns):
            yield from _slices(partition.compute(), width)

    def fold[T](
        self, columns: Sequence[str], width: int, summarize: Summarize[T], merge: Merge[T]
    ) -> T:
        from dask import delayed

        def summary(partition: pd.DataFrame) -> T:
            return reduce(merge, map(summarize, _slices(partition, width)))

        level = [delayed(summary)(partition) for partition in self._partitions(columns)]
        while len(level) > 1:
            pairs = (level[start : start + 2] for start in range(0, len(level), 2))
            level = [delayed(reduce)(merge, pair) for pair in pairs]
        result: T = level[0].compute()
        return result


def _slices(frame: pd.DataFrame, width: int) -> Iterator[pd.DataFrame]:
    """Runs of rows, and one even if the frame is empty."""
    step = _batch_rows(width)
    return (frame.iloc[start : start + step] for start in range(0, max(len(frame), 1), step))
