import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.page import ADMIN_KEY
from tests.support.server import running_server

SUB_PATH = "/tools/talk"
PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def server():
    with running_server(worker=True, default_model="fast", root_path=SUB_PATH, admin_key=ADMIN_KEY) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Chromium from the PATH, or else Playwright's own. Its event loop must not outlast the module."""
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=next(found, None), args=["--disable-quic"])


@pytest.fixture
def page(browser, server):
    """The page under a sub-path. A script error, a blocked resource or a request elsewhere fails the test."""
    address = f"{server.url}{SUB_PATH}/"
    faults = []
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((address, "blob:")) or faults.append(sent.url))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog)
        )
        page.goto(address)
        yield page
    assert faults == []


@pytest.fixture
def check_access(page):
    """axe-core finds nothing, and nothing scrolls sideways: light on a desktop, and dark on a small phone."""

    def check():
        for width, scheme in [(320, "dark"), (1280, "light")]:
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
            assert results.violations_count == 0, results.generate_report()
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return check
