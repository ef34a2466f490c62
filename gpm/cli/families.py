"""What `gpm fit` adds for one family: Cox's survival curves, and the t's outliers."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gpm
from gpm.cli import priors
from gpm.cli.terminal import show, show_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from gpm.model import Model

OUTPUTS = ("curves", "curves-plot", "outliers")
_OF_CURVES = ("times", "curves", "curves-plot")
_IMAGES = ("png", "svg", "pdf")
_MOST_SHOWN_ROWS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "survival", 'For --formula "Surv(time, event) ~ ." and the rows of --predict.'
    ).add_argument
    add("--times", metavar="TIME", nargs="+", type=float, help="give the survival at these times")
    add("--curves", metavar="OUT.csv", help="write the survival curves, with 90%% bands")
    add("--curves-plot", metavar="OUT.png", help="draw them, as PNG, SVG or PDF")
    add = parser.add_argument_group("outliers", "For --family t.").add_argument
    add("--outliers", metavar="OUT.csv", help="write each row's residual, weight and probability")


def family_of(text: str | None) -> Any:
    """A family's name, or the t with its parameters."""
    if text is not None and text.startswith("t:"):
        return priors.prior_of("--family", text, {"t": "StudentT"})
    return text


def value_of(option: str, arguments: argparse.Namespace) -> Any:
    return getattr(arguments, option.replace("-", "_"))


def check(model: "Model", new: "pd.DataFrame | None", arguments: argparse.Namespace) -> None:
    """Find the faults of these options before the time for fitting is spent."""
    if arguments.outliers is not None and model.family.name != "t":
        raise ValueError("--outliers goes with --family t only")
    if not (given := _curve_options(arguments)):
        return
    from gpm.results.survival import checked_times

    if model.family.name != "cox":
        raise ValueError(f'--{given[0]} needs a formula such as "Surv(time, event) ~ ."')
    if new is None:
        raise ValueError(f"--{given[0]} needs --predict, with the file of new rows")
    checked_times(arguments.times, len(new), model.design)
    if arguments.curves_plot is not None:
        from gpm.results.plots.survival import check_rows

        check_rows(new.index)
        if _image_format(arguments) not in _IMAGES:
            raise ValueError(f"--curves-plot must end in one of .{', .'.join(_IMAGES)}")


def write_outliers(idata: "xr.DataTree", arguments: argparse.Namespace) -> None:
    from gpm.cli.outputs import write_csv

    if arguments.outliers is not None:
        write_csv(gpm.outliers(idata), arguments.outliers)


def show_outliers(idata: "xr.DataTree") -> None:
    from gpm.results.outliers import LOW_WEIGHT, set_aside

    if (table := set_aside(idata)) is None:
        return
    if table.empty:
        show(f"\nOutliers: no row has a weight under {LOW_WEIGHT}.")
        return
    show(f"\nOutliers, which count for under {LOW_WEIGHT} of a row:")
    show_table(table.head(_MOST_SHOWN_ROWS).reset_index(), digits=3)
    if len(table) > _MOST_SHOWN_ROWS:
        show(f"… and {len(table) - _MOST_SHOWN_ROWS:,} more rows. See --outliers.")


def give_curves(
    model: "Model", idata: "xr.DataTree", new: "pd.DataFrame", arguments: argparse.Namespace
) -> None:
    """Write the files that are asked for. Without one for the table, print that at --times."""
    from gpm.basics.files import replacing
    from gpm.cli.outputs import write_csv

    if arguments.curves is not None:
        write_csv(model.survival(idata, new, arguments.times), arguments.curves)
    if arguments.curves_plot is not None:
        from matplotlib.figure import Figure

        gpm.plot_survival(model.survival(idata, new), figure=(figure := Figure()))
        with replacing(arguments.curves_plot) as draft:
            figure.savefig(draft, format=_image_format(arguments), dpi=150)
    if arguments.times is not None and arguments.curves is None:
        show("\nThe probability of no event up to each time, with 90% intervals:")
        table = model.survival(idata, new, arguments.times)
        shown = table.rename(index="{:.10g}".format, level="time").reset_index()
        show_table(shown, fixed=table.columns)
        if table["mean"].isna().any():
            show("A blank is for an incomplete row, or a time past the end of the follow-up.")


def _curve_options(arguments: argparse.Namespace) -> list[str]:
    return [option for option in _OF_CURVES if value_of(option, arguments) is not None]


def _image_format(arguments: argparse.Namespace) -> str:
    return Path(arguments.curves_plot).suffix[1:].lower()
