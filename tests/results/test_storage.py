import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from known import CRIME_INCLUSION, DATA
from results import ENGINES, assert_inclusion, crime, frame, run

import gpm
from gpm.basics.files import replacing

both = pytest.mark.parametrize("engine", ENGINES)


@both
def test_a_result_comes_back_identical_and_its_file_is_closed(engine, tmp_path):
    data = frame().rename(columns={"a": "größe / cm"})
    model = gpm.Model("y ~ .", data, prior=gpm.BIC())
    idata, path = model.add_predictive(run(model, engine, draws=100)), tmp_path / "result.nc"
    gpm.save(idata, path)
    loaded = gpm.load(path)
    path.write_bytes(b"")
    xr.testing.assert_identical(loaded, idata)
    gpm.save(loaded.isel(draw=slice(3), missing_dims="ignore"), path)
    assert gpm.load(path)["posterior/beta"].shape == (4, 3, 6)
    idata.to_netcdf(path)
    xr.testing.assert_identical(gpm.load(path), idata)


def test_zeros_are_compressed(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 500))
    idata = run(gpm.Model.from_arrays(X[:, 1:], X[:, 0], max_size=1), "enumerate")
    gpm.save(idata, tmp_path / "wide.nc")
    assert (tmp_path / "wide.nc").stat().st_size < idata["posterior/beta"].nbytes / 20


def test_a_new_process_gives_the_same_tables_and_plots(tmp_path):
    idata = crime("sample")[1]
    gpm.save(idata, tmp_path / "result.nc")
    gpm.write_report(idata, tmp_path / "here.html")
    program = "import gpm; gpm.write_report(gpm.load('result.nc'), 'there.html')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    here, there = (
        (tmp_path / name).read_bytes().splitlines() for name in ("here.html", "there.html")
    )
    assert [line[:80] for line, other in zip(here, there, strict=True) if line != other] == []


@both
def test_stored_files_of_format_1_open(engine, tmp_path):
    idata, model = gpm.load(DATA / f"format_1_{engine}.nc"), crime(engine)[0]
    assert idata.attrs["gpm_format"] == 2
    assert idata.attrs["family"] == "gaussian"
    assert idata["posterior/beta"].dims == ("chain", "draw", "coefficient")
    expected = CRIME_INCLUSION["fixed-g-n", "uniform", ""]
    assert_inclusion(idata, expected[gpm.inclusion(idata).index])
    assert set(gpm.median_model(idata)) == set(expected.index[expected > 0.5])
    ineq = gpm.coefficients(idata).loc["Ineq"]
    assert ineq["mean"] == pytest.approx(1.4165, abs=4 * 0.36 / np.sqrt(200))
    assert gpm.model_size(idata).probability.sum() == pytest.approx(1)
    assert gpm.top_models(idata, 1).terms[1].count("Ineq") == 1
    assert gpm.diagnose(idata).engine == idata.attrs["engine"]
    predicted = model.predict(idata, gpm.load_data("uscrime")[:3], estimator="median")
    assert np.allclose(predicted["mean"], [6.687319844, 7.333080103, 6.174026701])  # from BAS


@both
def test_format_1_loses_nothing_and_needs_no_gpm_load(engine):
    path = DATA / f"format_1_{engine}.nc"
    raw, loaded = xr.load_datatree(path, engine="h5netcdf"), gpm.load(path)
    for node in raw.subtree:
        for name, variable in node.variables.items():
            kept = loaded[node.path]["coefficient" if name == "column" else name]
            np.testing.assert_array_equal(kept, variable)
    assert gpm.coefficients(raw).equals(gpm.coefficients(loaded))
    assert repr(gpm.diagnose(raw)) == repr(gpm.diagnose(loaded))
    model, rows = crime(engine)[0], gpm.load_data("uscrime")[:3]
    assert model.predict(raw, rows).equals(model.predict(loaded, rows))


def test_files_that_are_not_results_are_refused(tmp_path):
    path, idata = tmp_path / "file.nc", crime("enumerate")[1].copy()
    idata.attrs = {**idata.attrs, "gpm_format": 3}
    idata.to_netcdf(path)
    with pytest.raises(ValueError, match="needs a newer gpm"):
        gpm.load(path)
    for content in path.read_bytes()[:5000], b"a,b\n1,2\n", b"":
        path.write_bytes(content)
        with pytest.raises(ValueError, match="file.nc is damaged, or is not"):
            gpm.load(path)
    xr.Dataset({"x": ("t", [1.0])}).to_netcdf(path)
    with pytest.raises(ValueError, match="not a result saved by gpm"):
        gpm.load(path)
    with pytest.raises(FileNotFoundError):
        gpm.load(tmp_path / "absent.nc")


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path, idata = tmp_path / "result.nc", crime("enumerate")[1].copy()
    path.write_text("old")
    idata["posterior/odd"] = xr.DataArray(np.array([{}, {}]), dims="odd_dim")
    with pytest.raises(ValueError, match="odd"):
        gpm.save(idata, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_permissions_are_the_usual_or_the_old_ones_and_links_survive(tmp_path):
    usual, path, link = (tmp_path / name for name in ("usual", "new", "link"))
    usual.touch()
    with replacing(path) as draft:
        draft.write_text("first")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        draft.write_text("second")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("second", 0o600)
    assert link.is_symlink()


@pytest.mark.parametrize(("name", "message"), [("absent/a.nc", "no folder"), ("", "is a folder")])
def test_an_impossible_path_is_named(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        gpm.save(crime("enumerate")[1], tmp_path / name)
