"""What a page from another origin can do with calrt-serve, and the server's page with it."""

import functools
import http.server
import threading

import pytest

# As OpenAI's JavaScript client sends them from a browser.
CLIENT_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "OpenAI-Organization": "org",
    "X-Stainless-Arch": "unknown",
    "X-Stainless-Helper-Method": "stream",
    "X-Stainless-Lang": "js",
    "X-Stainless-OS": "Unknown",
    "X-Stainless-Package-Version": "5.0.0",
    "X-Stainless-Retry-Count": "0",
    "X-Stainless-Runtime": "browser:chrome",
    "X-Stainless-Runtime-Version": "120.0.0",
    "X-Stainless-Timeout": "600",
}
FETCH = """async ([url, headers, body]) => {
  try {
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
    return [response.status, await response.text(), response.headers.get("Retry-After")];
  } catch {
    return "blocked";
  }
}"""
HI = {"messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def site(tmp_path):
    """The origin of a web server for `tmp_path`."""
    (tmp_path / "index.html").write_text("<title>Elsewhere</title>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def chat(page, server, body, key="sesame"):
    headers = CLIENT_HEADERS | {"Authorization": f"Bearer {key}"}
    return page.evaluate(FETCH, [f"{server.url}/v1/chat/completions", headers, body])


@pytest.mark.parametrize("keyed", [False, True])
def test_only_a_named_origin_can_call_the_api(page, serve, site, tmp_path, keyed):
    (tmp_path / "key").write_text("sesame")
    options = ["--allow-origin", "https://chat.example", *["--api-key-file", "key"] * keyed]
    page.goto(site)
    assert chat(page, serve(*options), HI) == "blocked"

    server = serve(*options, "--allow-origin", site, replies={"Hi": "Hello."})
    assert '"content":"Hello."' in chat(page, server, HI)[1]
    assert chat(page, server, HI | {"stream": True})[1].endswith("data: [DONE]\n\n")
    status, text, _ = chat(page, server, HI | {"temperature": -1})
    assert status == 400 and '"param":"temperature"' in text
    assert chat(page, server, HI, "wrong")[0] == (401 if keyed else 200)


def test_a_named_origin_is_told_when_to_try_again(page, serve, site):
    options = ["--verbose", "--allow-origin", site, "--device", "socket:path=npu,wait=60"]
    page.goto(site)
    status, _, retry_after = chat(page, serve(*options, fake=None), HI)
    assert (status, retry_after) == (503, "5")


def test_the_page_cannot_be_framed_or_reach_out(page, serve, site, tmp_path, expect):
    server = serve("--allow-origin", site)
    (tmp_path / "frame.html").write_text(f'<iframe src="{server.url}"></iframe>')
    page.goto(f"{site}/frame.html")
    assert "frame-ancestors" in page.complaints[0]
    assert page.frames[1].locator("#ask").count() == 0

    page.goto(server.url)
    reach = "url => fetch(url, { mode: 'no-cors' }).then(() => 'sent', () => 'blocked')"
    assert page.evaluate(reach, site) == "blocked"
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
