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
        with pytest.raises(ValueError, match="file.nc is damaged"):
            gpm.load(path)
    xr.Dataset({"x": ("t", [1.0])}).to_netcdf(path)
    with pytest.raises(ValueError, match="not a result saved by gpm"):
        gpm.load(path)
    with pytest.raises(FileNotFoundError):
        gpm.load(tmp_path / "absent.nc")


def zeroed(content, start, length):
    return content[:start] + bytes(len(content[start : start + length])) + content[start + length :]


def test_any_change_to_a_saved_file_is_damage_before_hdf5_sees_it(tmp_path, monkeypatch):
    path = tmp_path / "result.nc"
    gpm.save(gpm.load(DATA / "format_1_sample.nc"), path)
    content = path.read_bytes()
    monkeypatch.setattr("h5py.File", lambda *_, **__: pytest.fail("HDF5 saw the file"))
    wiped = [zeroed(content, at, size) for at in range(0, len(content), 509) for size in (8, 4096)]
    flipped = content[:-500] + bytes([content[-500] ^ 1]) + content[-499:]
    for damaged in {*wiped, flipped} - {content}:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="result.nc is damaged"):
            gpm.load(path)


def test_a_saved_file_is_plain_netcdf_to_others(tmp_path):
    idata = crime("enumerate")[1]
    gpm.save(idata, tmp_path / "result.nc")
    opened = xr.load_datatree(tmp_path / "result.nc")
    xr.testing.assert_identical(opened, idata)
    opened.attrs["note"] = "edited"
    opened.to_netcdf(tmp_path / "again.nc")
    assert gpm.load(tmp_path / "again.nc").attrs["note"] == "edited"


def test_damage_to_a_file_without_a_seal_is_found(tmp_path):
    path, whole = tmp_path / "old.nc", DATA / "format_1_sample.nc"
    content, idata = whole.read_bytes(), gpm.load(whole)
    heap = content.index(b"GCOL")
    places = [heap + 16, heap + 700, *range(100, len(content), 9_000)]
    for name in "sampled/inclusion", "posterior/sigma", "posterior/g", "sampled/top_gamma":
        places.append(content.index(idata[name].values.tobytes()))
    for place in places:
        path.write_bytes(zeroed(content, place, 512))
        with pytest.raises(ValueError, match="old.nc is damaged"):
            gpm.load(path)


@pytest.mark.parametrize(
    "part", [{"chain": 0}, {"draw": slice(5)}, {"term": [3, 1]}, {"coefficient": [3, 1]}]
)
def test_a_part_of_a_result_is_not_taken_for_damage(part, tmp_path):
    idata = gpm.load(DATA / "format_1_enumerate.nc").isel(part, missing_dims="ignore")
    idata.to_netcdf(tmp_path / "part.nc")
    xr.testing.assert_identical(gpm.load(tmp_path / "part.nc"), idata)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ c + d", {"prior": gpm.LocalEmpiricalBayes(), "always": ["d"]}),
        ("y ~ a * f", {"prior": gpm.BIC(), "max_size": 2}),
        ("y ~ .", {"model_prior": gpm.Nested()}),
    ],
)
def test_an_unusual_result_is_not_taken_for_damage(formula, options, tmp_path):
    idata = run(gpm.Model(formula, frame(), **options), "enumerate", draws=50, tolerance=0.1)
    idata.to_netcdf(tmp_path / "plain.nc")
    xr.testing.assert_identical(gpm.load(tmp_path / "plain.nc"), idata)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_saving_past_a_limit_on_file_size_gives_one_line_and_leaves_nothing(tmp_path):
    program = """
import resource, sys, gpm.cli
command = "fit uscrime --response y --engine enumerate".split()
gpm.cli.main(command)  # writes any caches
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.exit(gpm.cli.main([*command, "--save", "result.nc"]))
"""
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1] == "gpm: error: [Errno 27] File too large: 'result.nc'"
    assert "Traceback" not in run.stderr
    assert not list(tmp_path.iterdir())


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
