"""The page at calrt-serve's GET /."""

import http.client
import json
import re

import pytest

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> &amp; <b>*a*</b>\n  b"
LONG = "la " * 75


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def bodies(page):
    return [request.post_data_json for request in page.requests if request.method == "POST"]


def test_a_chat_by_keyboard_folds_the_thought_and_goes_on(page, serve, expect):
    server = serve(replies={"Hi\nyou": "<think>Hm.</think>Hello.", "More": "No."})
    page.goto(server.url)
    expect(page.get_by_role("banner")).to_have_text(re.compile(r"chat\s+on fake\s+Ready"))
    expect(page.get_by_text("not a model. Its speed is modelled")).to_be_visible()
    expect(page.get_by_label("Message")).to_be_focused()
    for key in ["H", "i", "Shift+Enter", "y", "o", "u", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".figures")).to_contain_text("24 tokens in")
    expect(page.locator(".answer")).to_have_text("Hello.")
    expect(page.locator(".thought")).to_be_hidden()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Hm.")).to_be_visible()

    say(page, "More")
    expect(page.locator(".figures").last).to_contain_text(re.compile("prompt of 40, [1-9]"))
    assert [message["content"] for message in bodies(page)[1]["messages"]] == [
        "Hi\nyou",
        "Hello.",
        "More",
    ]
    page.get_by_role("button", name="New chat").click()
    say(page, "More")
    expect(page.locator(".answer")).to_have_text("No.")
    assert len(bodies(page)[2]["messages"]) == 1
    assert all(request.url.startswith(server.url + "/") for request in page.requests)
    assert not page.complaints


def test_every_text_stays_text(page, serve, expect):
    server = serve("--model-name", MARKUP, replies={"</b>": f"<think><i>a</i></think>{MARKUP}"})
    page.goto(server.url)
    say(page, "<b>Hi</b>")
    expect(page.locator(".figures")).to_contain_text("tokens in")
    assert page.locator(".answer").inner_text() == MARKUP
    assert page.locator("h1").text_content() == MARKUP
    assert page.locator(".thought").text_content() == "<i>a</i>"
    assert page.locator(".question").inner_text() == "<b>Hi</b>"
    assert page.locator("img, b, i, main script").count() == 0
    assert not page.complaints


@pytest.mark.parametrize("way", ["button", "key"])
def test_a_reply_streams_and_can_be_stopped(page, serve, expect, way):
    page.goto(serve(replies={"Sing": LONG}, fake="job_ms=200").url)
    say(page, "Sing")
    expect(page.locator(".answer")).to_contain_text("la")
    expect(page.locator(".rows .running")).to_have_count(1)
    if way == "button":
        page.get_by_role("button", name="Stop").click()
    else:
        page.keyboard.press("Escape")
    expect(page.locator(".figures")).to_have_text("Stopped")
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    expect(page.locator(".rows .running")).to_have_count(0)
    kept = page.locator(".rows li").first.inner_text()
    assert int(kept.removesuffix(" kept")) < len(LONG)


def test_a_turn_that_is_stopped_in_its_thought_gives_the_question_back(page, serve, expect):
    page.goto(serve(replies={"Muse": "<think>" + LONG}, fake="job_ms=100").url)
    say(page, "Muse")
    expect(page.locator(".thought")).to_contain_text("la")
    page.keyboard.press("Escape")
    expect(page.locator(".figures")).to_contain_text("not kept")
    expect(page.get_by_label("Message")).to_have_value("Muse")
    page.keyboard.press("Enter")
    expect(page.locator(".thought").nth(1)).to_contain_text("la")
    page.get_by_role("button", name="New chat").click()
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("")
    assert bodies(page)[1]["messages"] == [{"role": "user", "content": "Muse"}]


def test_the_picture_shows_other_clients(page, serve, expect):
    server = serve("--device", "fake:job_ms=200", fake="job_ms=200")
    page.goto(server.url)
    expect(page.locator(".device h2")).to_have_text(["0: fake", "1: fake"])
    expect(page.locator(".rows li")).to_have_text(["empty"] * 8)
    expect(page.locator(".rate")).to_have_text(["0", "0"])
    client = http.client.HTTPConnection(server.url.removeprefix("http://"))
    body = {"prompt": [1], "n": 11, "max_tokens": 250, "ignore_eos": True}
    client.request("POST", "/v1/completions", json.dumps(body))
    expect(page.locator(".rows .running")).to_have_count(8)
    expect(page.locator("#queued")).to_have_text("3 waiting")
    expect(page.locator(".rate")).to_have_text([re.compile("^[1-9]")] * 2)
    client.close()
    expect(page.locator("#queued")).to_have_text("empty")
    server.kill()
    expect(page.get_by_role("status")).to_have_text("The server does not answer")
    expect(page.locator(".device").first).to_be_hidden()


def test_with_a_key_it_asks_for_that_first(page, serve, expect, tmp_path):
    (tmp_path / "key").write_text("sesame")
    page.goto(serve("--api-key-file", "key", replies={"Hi": "Hello."}).url)
    expect(page.get_by_label("API key")).to_be_focused()
    expect(page.get_by_label("Message")).to_be_disabled()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("That is not the key.")).to_be_visible()
    page.keyboard.type("sesame\n")
    say(page, "Hi")
    expect(page.locator(".answer")).to_have_text("Hello.")
    assert not any("sesame" in request.url for request in page.requests)
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_failure_is_shown_and_the_question_kept(page, serve, expect):
    page.goto(serve(replies={"Hi": "Hello."}, fake="fault=nan@3").url)
    say(page, "Hi")
    expect(page.locator(".failure")).to_contain_text("NaN")
    expect(page.locator(".answer")).to_have_text("He")
    say(page, "x" * 300)
    expect(page.locator(".failure").last).to_contain_text("too long")
    expect(page.get_by_label("Message")).to_have_value("x" * 300)


def test_it_waits_for_the_deployment(page, serve, start, expect):
    page.goto(serve("--verbose", "--device", "socket:path=npu,wait=60", fake=None).url)
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_label("Message")).to_be_disabled()
    start("calrt-device", "serve", "--device", "fake", "--socket", "npu")
    expect(page.get_by_label("Message")).to_be_enabled()
    expect(page.get_by_text("Replies come from the fake device")).to_be_visible()


def test_a_package_that_cannot_chat_takes_text_or_ids(page, serve, package, expect):
    (package / "tokenizer_config.json").write_text('{"eos_token": "<end>"}')
    page.goto(serve(replies={"Once": " upon"}).url)
    say(page, "Once;>")
    expect(page.locator(".answer")).to_have_text("upon")
    for file in package.glob("tokenizer*"):
        file.unlink()
    page.goto(serve(fake="follow=2/7/8/2").url)
    say(page, "1, 2")
    expect(page.locator(".answer")).to_have_text(re.compile("^7 8 2 7 8 2 "))


def test_it_fits_a_phone_and_follows_the_colour_scheme(page, serve, expect):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(serve("--model-name", "m" * 80, replies={"Hi": "w" * 200}).url)
    say(page, "Hi")
    expect(page.locator(".figures")).to_contain_text("200 tokens")
    for element in ["html", "#turns", "aside"]:
        assert page.locator(element).evaluate("it => it.scrollWidth <= it.clientWidth"), element
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 28)")
