"""Each kind of page draws in a real browser, offline."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DRAWN_MARKS = """[...document.querySelectorAll('svg.chart svg path')]
    .filter(mark => mark.getBoundingClientRect().width > 20).length"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")


def test_pages_draw_without_errors_or_requests(report, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        tab, complaints, requests = browser.new_page(), [], []
        for event in ("console", "pageerror"):
            tab.on(event, lambda complaint: complaints.append(str(complaint)))
        tab.on("request", lambda request: requests.append(request.url))
        for job in ("days", "regions", "birds", "islands", "log", "lots"):
            path = tmp_path / f"{job}.html"
            path.write_text(report(job).html, encoding="utf-8")
            requests.clear()
            tab.goto(path.as_uri())
            assert tab.inner_text("h1") == job
            assert tab.evaluate(DRAWN_MARKS) >= 2, job
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), job
            assert (complaints, requests) == ([], [path.as_uri()])
        browser.close()
