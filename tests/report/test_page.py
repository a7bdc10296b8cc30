from html.parser import HTMLParser

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import LAG, make_levels, simulate_system_record
from tests.support.signals import make_prbs


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


def render_report(fit, directory, **options):
    rid.write_report(fit, path := directory / "page.html", **options)
    return ParsedPage(path.read_text("utf-8"))


@pytest.mark.slow
def test_report_is_self_contained_and_escapes_names(fit, log_path, markup_name, tmp_path):
    page = render_report(fit, tmp_path, validation=rid.read(log_path, input=2), command="robustid fit <x>")
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert not {"b", "script"} & set(page.tags)
    expected_order = [
        "No problem was found",
        markup_name,
        "V/A",
        "Validation.",
        "Warnings",
        "--input-curve poly:2",
        "robustid fit <x>",
    ]
    assert sorted(expected_order, key=page.text.index) == expected_order


def test_report_does_not_overwrite_the_data_file(fit, log_path):
    with pytest.raises(rid.InputError, match="being read"):
        rid.write_report(fit, log_path)


def test_text_and_html_reprs_show_parameters_and_column_names(fit, markup_name):
    for text in (repr(fit), ParsedPage(fit._repr_html_()).text):
        assert "Std. error" in text and markup_name in text


def test_verdict_accepts_a_good_spectrum_fit(tmp_path):
    frequency = np.geomspace(0.01, 100, 30)
    response = 1 + 3 / (1 + 2j * frequency) + np.random.default_rng(0).normal(0, 0.01, 30)
    fit = rid.fit(rid.Spectrum(frequency=frequency, response=response), "R0 + " + LAG)
    assert "No problem" in render_report(fit, tmp_path).text


@pytest.mark.slow
def test_verdict_rejects_a_fit_to_noise(tmp_path):
    record = rid.Record(u=make_prbs(200), y=np.random.default_rng(0).normal(size=200), dt=1)
    assert "Do not" in render_report(rid.fit(record, "R0 + " + LAG), tmp_path).text


def test_report_says_why_an_integrating_wiener_model_has_no_frequency_plot(tmp_path):
    system = rid.Wiener("K/s", rid.Polynomial(2)).with_params(K=0.02, c1=1, c2=0.2)
    text = render_report(
        rid.fit(simulate_system_record(system, make_levels(300)), system.without_values()), tmp_path
    ).text
    assert "The frequency response is not plotted" in text and "Nyquist" not in text
