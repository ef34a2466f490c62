"""Data that is read a batch of rows at a time."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
from narwhals.dependencies import is_dask_dataframe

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
    """A Parquet file, or a folder of them. Folders named key=value add a column."""

    def __init__(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.dataset as ds

        if not path.exists():
            raise ValueError(f"there is no file or folder {path}")
        try:
            self.dataset = ds.dataset(path.resolve(), format="parquet", partitioning="hive")
        except pa.ArrowException:
            raise ValueError(
                f"{path} is not Parquet, or is damaged. Other files are read by gpm.read_table"
            ) from None
        index = (self.dataset.schema.pandas_metadata or {}).get("index_columns", [])
        self.columns = [name for name in self.dataset.schema.names if name not in index]
        if not self.columns:
            raise ValueError(f"{path} holds no Parquet data")

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.count_rows(), len(self.columns)

    def batches(self, columns: Sequence[str], width: int) -> Iterator[pd.DataFrame]:
        # A dataset's own scanner would hold whole row groups in memory, however large they are.
        import pyarrow.dataset as ds
        import pyarrow.parquet as pq

        start = 0
        for fragment in self.dataset.get_fragments():
            keys = ds.get_partition_keys(fragment.partition_expression)
            with pq.ParquetFile(
                fragment.path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False
            ) as file:
                stored = [name for name in columns if name not in keys]
                for batch in file.iter_batches(_batch_rows(width), columns=stored):
                    frame = batch.to_pandas(ignore_metadata=True, date_as_object=False)
                    frame.index = pd.RangeIndex(start, start := start + batch.num_rows)
                    for name, value in keys.items():
                        frame[name] = value
                    yield frame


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
