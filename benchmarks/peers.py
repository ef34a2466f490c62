"""Running the R packages that gpm is compared with."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@cache
def installed(package: str) -> bool:
    """Whether there is an R that has the package."""
    if shutil.which("Rscript") is None:
        return False
    test = f'quit(status = !nzchar(system.file(package = "{package}")))'
    return subprocess.run(["Rscript", "-e", test], capture_output=True).returncode == 0


def run_r(code: str, frame: pd.DataFrame) -> str:
    """Run R code on one thread, in a scratch folder, with the frame as `d`. Return its output."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "d.csv"), index=False)
        Path(folder, "run.R").write_text(f'd <- read.csv("d.csv")\n{code}\n', encoding="utf-8")
        done = subprocess.run(
            ["Rscript", "run.R"],
            cwd=folder,
            env=os.environ | _ONE_THREAD,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(f"R failed:\n{done.stderr}")
    return done.stdout
