"""The report in a real browser."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import wbdwi
from support.exams import rewrite, station, write_dicom
from wbdwi.formats.case import Case
from wbdwi.formats.images import write_volume


@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(viewport={"width": 1200, "height": 1000}), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    yield page
    page.close()
    assert not problems


def mip_pixels(page):
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
    return np.array(Image.open(io.BytesIO(page.locator("#mip").screenshot())).convert("RGB")).astype(int)


def tinted(page, layer):
    red, green, blue = np.moveaxis(mip_pixels(page), -1, 0)
    return {
        "lesions": (red - green > 80) & (abs(green - blue) < 20),
        "skeleton": blue - red > 30,
        "uncertainty": (red - blue > 40) & (green - blue > 25),
    }[layer]


def test_shows_the_results(page, analysed):
    page.goto(analysed.report.as_uri())
    expect(page.locator("#tdv")).to_have_text(f"{analysed.tdv_ml:.1f}")
    expect(page.locator("#adc")).to_have_text(f"{analysed.adc_median_um2_s:.0f}")
    expect(page.locator("#lesion-table tbody tr")).to_have_count(len(analysed.lesions))
    expect(page.locator("#histogram rect")).to_have_count(60)
    for words in ("Research use only", "Simulated exam", "no real DWI", "a scanner ADC map", "not reviewed"):
        expect(page.locator("body")).to_contain_text(words)


@pytest.mark.parametrize("layer", ["lesions", "skeleton", "uncertainty"])
def test_layers_switch_on_and_off(page, analysed, layer):
    page.goto(analysed.report.as_uri())
    page.uncheck("input[name=lesions]")
    page.add_style_tag(content="#mip { filter: none } .side { display: none }")
    assert not tinted(page, layer).any()
    page.check(f"input[name={layer}]")
    assert tinted(page, layer).sum() > 30


def test_lesion_and_its_marker_turn_with_the_body(page, case):
    adc = Case(case).read_map("adc")
    lesion = np.zeros(adc.grid.shape, np.uint8)
    lesion[120:126, 72:80, 110:118] = 1  # high up, at the back, on the patient's left
    write_volume(adc.with_array(lesion), case / "edited" / "lesions.seg.nrrd")
    page.goto(wbdwi.stats(case).report.as_uri())
    page.add_style_tag(content=".marker { opacity: 0 }")
    for degrees, side, label in ((0, 1, "L"), (90, 1, "P"), (180, -1, "R"), (270, -1, "A")):
        page.locator("#angle").fill(str(degrees))
        red = tinted(page, "lesions")
        down, across = np.argwhere(red).mean(axis=0) / red.shape
        assert np.sign(across - 0.5) == side
        expect(page.locator("#side-right")).to_have_text(label)
        shown = page.locator(".marker:not([hidden])")
        marker = shown.evaluate("marker => [marker.style.top, marker.style.left].map(parseFloat)")
        assert marker == pytest.approx([100 * down, 100 * across], abs=1)
    page.click("#lesion-table tbody tr")
    expect(page.locator(".marker.chosen")).to_have_count(1)
    page.click("#play")
    expect(page.locator("#degrees")).not_to_have_text("270°")


def test_prints_on_a_few_pages_without_controls(page, analysed):
    page.goto(analysed.report.as_uri())
    page.emulate_media(media="print")
    expect(page.locator("#play")).to_be_hidden()
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4


def test_users_text_stays_text(page, tmp_path):
    write_dicom(tmp_path / "exam", [station()])
    rewrite(tmp_path / "exam", PatientName="<i>Eve</i>", SeriesDescription="</script><b id=bold>{{ 7 * 7 }}")
    page.goto(wbdwi.analyze(tmp_path / "exam", tmp_path / "case").report.as_uri())
    expect(page.locator("#patient")).to_contain_text("<i>Eve</i>")
    assert "id=bold" not in page.content()  # a series' description is never stored
    expect(page.locator(".verdict")).to_contain_text("no reliable skeleton")
    expect(page.locator("#tdv")).to_have_count(0)
