"""The best subset of every size: gpm.best_subsets beside lmSubsets, in CPU time on one core."""

import time
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

import gpm
from benchmarks.peers import installed, run_r

REPEATS = 5
PEER = f"""
library(lmSubsets)
seconds <- Inf
for (run in 1:{REPEATS}) {{
  used <- system.time(found <- lmSubsets(y ~ ., data = d))
  seconds <- min(seconds, used[["user.self"]] + used[["sys.self"]])
}}
cat(seconds, "\\n")
for (size in 2:ncol(d)) cat(variable.names(found, size = size)[-1], "\\n")
"""


def main(data_folder: Path | None) -> None:
    frames = {"growth": gpm.load_data("growth")}
    if data_folder is not None and (data_folder / "ozone35.csv").exists():
        frames["ozone35"] = pd.read_csv(data_folder / "ozone35.csv")
    rows = [{"data": name, **_compare(frame)} for name, frame in frames.items()]
    print(f"CPU seconds from the formula to the result, the least of {REPEATS} runs")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))
    if not installed("lmSubsets"):
        print("lmSubsets is not installed")


def _compare(frame: pd.DataFrame) -> dict[str, object]:
    # Plain names, which R does not rewrite.
    names = [name if name == "y" else f"x{place}" for place, name in enumerate(frame.columns)]
    frame = frame.set_axis(names, axis="columns")
    seconds, subsets = min(_ours(frame) for _ in range(REPEATS))
    row: dict[str, object] = {"terms": len(names) - 1, "gpm": seconds}
    if not installed("lmSubsets"):
        return row
    first, *lines = run_r(PEER, frame).splitlines()
    same = subsets == [sorted(line.split()) for line in lines]
    return row | {"lmSubsets": float(first), "ratio": float(first) / seconds, "same subsets": same}


def _ours(frame: pd.DataFrame) -> tuple[float, list[list[str]]]:
    with threadpool_limits(1):
        start = time.process_time()
        best = gpm.best_subsets("y ~ .", frame)
        seconds = time.process_time() - start
    return seconds, [sorted(terms) for terms in best["terms"].iloc[1:]]
