"""The manual's links and its list of names. `.ci/wheel` runs its examples."""

import re
import subprocess
import sys

import pytest
from examples import PAGES, ROOT, run

import gpm


def test_the_readme_example_finds_the_known_terms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run(ROOT / "README.md")
    assert gpm.median_model(names["idata"]) == ["M", "Ed", "Po1", "NW", "U2", "Ineq", "Prob"]
    assert gpm.median_model(names["sampled"]) == ["Ed", "Po1", "Ineq"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in gpm.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_an_exact_analysis_loads_no_pymc_matplotlib_or_scikit_learn():
    code = (
        "import sys, gpm; gpm.inclusion(gpm.Model('y ~ .', gpm.load_data('uscrime')).fit());"
        "print(sorted({'pymc', 'pytensor', 'matplotlib', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
