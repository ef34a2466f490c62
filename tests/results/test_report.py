import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from known import DATA
from results import crime, frame, run

import gpm


class Page(HTMLParser):
    def __init__(self, idata, folder, **options):
        super().__init__()
        self.tags, self.texts = [], []
        gpm.write_report(idata, folder / "report.html", **options)
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def image_texts(self):
        addresses = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        encoded = (each.removeprefix("data:image/svg+xml;base64,") for each in addresses)
        return [list(ElementTree.fromstring(base64.b64decode(e)).itertext()) for e in encoded]


def test_the_page_has_the_model_the_diagnosis_and_the_figures(tmp_path):
    model, idata = crime("sample")
    settings, figures = dict(plt.rcParams), plt.get_fignums()
    page = Page(idata, tmp_path)
    assert {repr(model), str(gpm.diagnose(idata))} <= set(page.texts)
    for term, probability in gpm.inclusion(idata).probability.items():
        assert (term, f"{probability:.4f}") in zip(page.texts, page.texts[1:], strict=False)
    labels = {text for image in page.image_texts() for text in image}
    assert {"Inclusion probability", "mass at zero", "Residual", "Rank of the model"} <= labels
    assert not any("href" in attributes or tag == "script" for tag, attributes in page.tags)
    assert (dict(plt.rcParams), plt.get_fignums()) == (settings, figures)


def test_names_stay_text_and_wide_tables_are_cut(tmp_path):
    hostile = ["<script>1</script>", '"><b x="', "{{ 7 * 7 }}", "$x_{$", "价格 & é"]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 300))
    names = [*hostile, *(f"x{j}" for j in range(295))]
    y = X[:, :5].sum(axis=1) + rng.normal(size=60)
    model = gpm.Model.from_arrays(X, y, names=names, always=hostile[1:], max_size=1)
    page = Page(run(model, "enumerate", draws=50), tmp_path)
    assert set(hostile) <= set(page.texts) & set(page.image_texts()[0])
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    assert "200 most probable of 300" in "".join(page.texts)
    assert ("pre", {"class": "warning"}) in page.tags


def test_a_failed_report_leaves_the_old_one(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ValueError, match="expected a result"):
        gpm.write_report(None, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def words_of(page):
    return " ".join("".join(page.texts).split())


def test_the_opening_is_in_plain_words_and_numbers(tmp_path):
    data = frame(200).eval("y = 50_000 * y").rename(columns={"y": "price"})
    idata = run(gpm.Model("price ~ a + c + f", data), "enumerate", draws=50)
    text, given = words_of(Page(idata, tmp_path)), gpm.coefficients(idata, conditional=True)
    opening = text[text.index("This report") : text.index("Which predictors matter")]
    assert "The evidence is strong for a (over 99%)" in opening
    assert f"+{round(given['mean']['a'], -3):,.0f} (+" in opening
    assert "for “mid” in f, against “high”" in opening
    assert f"accounts for {gpm.r_squared(idata)['mean']:.0%}" in opening
    assert "The effects have a robust prior" in text
    assert not re.search(r"\de\+\d", text)


def test_a_binary_response_is_told_in_odds(tmp_path):
    model = gpm.Model("y ~ lwt + ht + ptl", gpm.load_data("birthwt"), always=["lwt"])
    idata = run(model, "enumerate", draws=100)
    ratio = gpm.coefficients(idata, conditional=True, ratios=True).ratio["lwt"]
    text = words_of(Page(idata, tmp_path, sensitivity=gpm.prior_sensitivity(model, idata=idata)))
    assert "the odds that y is 1 are multiplied by" in text
    assert f"{ratio:.3f} (" in text
    assert "Only the prior on models is varied" not in text


def test_a_result_of_the_first_format_says_what_it_lacks(tmp_path):
    text = words_of(Page(gpm.load(DATA / "format_1_sample.nc"), tmp_path))
    assert "This result has no residuals" in text
    assert "too few draws to show what other priors would give" in text


def test_the_sensitivity_of_another_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="table of prior_sensitivity for this model"):
        Page(crime("enumerate")[1], tmp_path, sensitivity=frame())


def test_a_set_with_a_favourite_is_not_called_a_tie(tmp_path):
    idata = gpm.Model("y ~ .", gpm.load_data("uscrime")).fit(random_seed=1)
    text = "".join(Page(idata, tmp_path).texts)
    assert re.search(r"stand in for each other: Po1 \(\d+%\) and Po2 \(\d+%\)", text)
    assert "too alike to say which" not in text
