"""Real Chromium for tests, driven by Playwright.

    from browser import chromium, visit  # noqa: F401

    def test_a_page(visit):
        page = visit(Path("replay.html"), size=PHONE)
        page.keyboard.press("ArrowRight")
        expect(page.locator("#step")).to_have_text("1")

Outside pytest, `with launched() as browser, opened(browser, address) as page` does the same.
"""

import contextlib
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
# Without these, Chromium looks up Google's hosts.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
# Only a test that fails waits this long.
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def launched():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def opened(browser, address, size=LAPTOP, **options):
    """A Playwright page at a URL or a `Path`. `options` are those of `Browser.new_context`.

    It fails on leaving if a script raised, broke the content policy or asked another host.
    """
    address = address.absolute().as_uri() if isinstance(address, Path) else address
    faults, own = [], ("", urlsplit(address).netloc)
    with contextlib.closing(browser.new_context(viewport=size, **options)) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda sent: urlsplit(sent.url).netloc in own or faults.append(sent))
        page.goto(address)
        yield page
    assert not faults, list(map(str, faults))


def overflow(page):
    """By how many pixels a page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


# Playwright holds this thread's event loop while it runs, so it ends with each test file.
@pytest.fixture(scope="module")
def chromium():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """`opened`, until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda address, **options: stack.enter_context(opened(chromium, address, **options))
