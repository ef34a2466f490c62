import io

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from results import crime, run

import gpm


def plot_sensitivity(idata, **options):
    probability = gpm.inclusion(idata).probability
    table = pd.DataFrame({"_own": probability, "$x_{$": probability**2})
    return gpm.plot_sensitivity(table, **options)


NAMING = [
    gpm.plot_inclusion,
    gpm.plot_top_models,
    gpm.plot_coefficients,
    gpm.plot_joint_inclusion,
    plot_sensitivity,
]


def axes_of(plot, idata, *arguments):
    return plot(idata, *arguments, figure=Figure()).get_viz("figure").axes


def row_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def result(p, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, p))
    model = gpm.Model.from_arrays(X, X[:, 0] + rng.normal(size=40), **options)
    return run(model, "enumerate", draws=50)


def test_a_plot_is_an_arviz_collection_of_a_pyplot_figure(tmp_path):
    collection = gpm.plot_model_size(crime("enumerate")[1])
    assert isinstance(collection, az.PlotCollection)
    collection.add_title("Sizes")
    collection.savefig(tmp_path / "sizes.png")
    assert collection.get_viz("figure") is plt.gcf()
    heights = [bar.get_height() for bar in collection.get_viz("plot").patches]
    assert np.allclose(heights, gpm.model_size(crime("enumerate")[1]).probability)
    plt.close()


def test_inclusion_shows_each_probability_and_error_at_its_name():
    _, idata = crime("sample")
    (axes,) = axes_of(gpm.plot_inclusion, idata)
    table = gpm.inclusion(idata).loc[row_names(axes)]
    assert table.probability.is_monotonic_decreasing
    assert np.array_equal(axes.lines[1].get_xdata(), table.probability)
    errors = np.array(axes.collections[-1].get_segments())[..., 0]
    assert np.allclose(errors[:, 0], table.probability - 2 * table.mcse)


def test_the_map_shows_the_terms_of_each_top_model():
    _, idata = crime("enumerate")
    _, axes = axes_of(gpm.plot_top_models, idata, 5)
    names, cells = np.array(row_names(axes)), axes.collections[0].get_array()
    drawn = [set(names[column > 0]) for column in cells.T]
    assert drawn == [set(terms) for terms in gpm.top_models(idata, 5).terms]


def test_the_spike_and_the_curve_share_the_probability():
    _, idata = crime("enumerate")
    (axes,) = axes_of(gpm.plot_coefficients, idata, ["Po1"])
    probability = gpm.inclusion(idata).probability["Po1"]
    assert np.allclose(axes.collections[0].get_segments(), [[[0, 0], [0, 1 - probability]]])
    assert axes.lines[0].get_ydata().max() == pytest.approx(probability)


def test_each_cell_of_the_pairs_is_at_its_two_names():
    _, idata = crime("enumerate")
    names = ["Po2", "Ed", "Po1"]
    axes, _ = axes_of(gpm.plot_joint_inclusion, idata, names)
    pairs = gpm.joint_inclusion(idata, names).correlation
    assert row_names(axes) == ["Ed", "Po1"]
    expected = [[pairs["Po2", "Ed"], 0], [pairs["Po2", "Po1"], pairs["Ed", "Po1"]]]
    assert np.allclose(axes.images[0].get_array().filled(0), expected)


@pytest.mark.parametrize("p", [1, 4000])
def test_names_never_overlap_or_leave_the_figure(p):
    idata = result(p, max_size=1)
    for plot in [*NAMING, gpm.plot_model_size]:
        figure = plot(idata, figure=Figure()).get_viz("figure")
        figure.draw_without_rendering()
        assert figure.get_size_inches().max() < 12
        for axes in figure.axes:
            if any(name.startswith("x") for name in row_names(axes)):
                boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
                assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes)


@pytest.mark.parametrize("plot", NAMING)
def test_names_stay_text(plot):
    idata = result(4, names=["$x_{$", "_first", "a" * 200 + "z", "two\nlines"])
    image = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        plot(idata, figure=Figure()).get_viz("figure").savefig(image, format="svg")
    expected = [">$x_{$<", ">_first<", "a…a", "az<", ">two lines<"]
    expected += [">_own<"] * (plot is plot_sensitivity)
    assert [text for text in expected if text not in image.getvalue()] == []


def test_too_many_names_are_refused_before_a_figure_is_opened():
    before = plt.get_fignums()
    with pytest.raises(ValueError, match="at most 200"):
        gpm.plot_inclusion(result(300, max_size=1), 300)
    assert plt.get_fignums() == before
