"""The pages of calrt-inspect --html and calrt-run --html."""

import shutil
from pathlib import Path

import numpy as np

TESTDATA = Path(__file__).resolve().parents[3] / "testdata"
NAME = "<img src=x onerror=alert(1)>&amp;"


def check_report(page, file, expect):
    """It stands alone, shows its pictures, keeps a name as text, and fits a phone."""
    page.goto(file.as_uri())
    expect(page.get_by_text(NAME).first).to_be_visible()
    assert page.locator("img, script").count() == 0
    assert [request.url for request in page.requests] == [file.as_uri()]
    assert not page.complaints
    pictures = page.locator("svg").all()
    assert pictures
    for picture in pictures:
        box = picture.bounding_box()
        assert box["width"] > 20 and box["height"] > 10
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 28)")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.locator("html").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_the_inspector_draws_each_chiplet(page, run, tmp_path, expect):
    shutil.copytree(TESTDATA / "qwen3-shaped", tmp_path / NAME)
    assert run("calrt-inspect", NAME, "--diff", TESTDATA / "small-llm", "--html", "r.html") == 0
    check_report(page, tmp_path / "r.html", expect)
    for chiplet in range(2):
        expect(page.get_by_label(f"memory map of chiplet {chiplet}")).to_be_visible()
    expect(page.get_by_text("vocabulary 151936").first).to_be_visible()


def test_a_comparison_shows_where_it_failed(page, run, tmp_path, expect):
    shutil.copytree(TESTDATA / "two-inputs", tmp_path / NAME)
    np.save(tmp_path / "x.npy", np.zeros((4, 8), "f4"))
    job = [NAME, "--device", "fake", "--input", "left=x.npy", "--input", "right=x.npy"]
    assert run("calrt-run", *job, "--output", "mask=mask.npy") == 0
    mask = np.load(tmp_path / "mask.npy")
    mask[2, 5] ^= 4
    np.save(tmp_path / "mask.npy", mask)
    assert run("calrt-run", *job, "--expect", "mask=mask.npy", "--html", "r.html") == 4
    check_report(page, tmp_path / "r.html", expect)
    expect(page.locator(".bad").first).to_contain_text("failed", ignore_case=True)
    assert "[2, 5]: 4" in page.locator("svg title").all_text_contents()
