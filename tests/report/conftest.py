"""A real browser for the tests of pages."""

import os
import shutil

import pytest

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all tests. Without it they skip, except in CI, where they fail."""
    chromium = shutil.which("chromium")
    if chromium is None and os.environ.get("CI"):
        pytest.fail("CI must have Chromium on its PATH")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so not even the browser's own services reach a network.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=chromium, args=arguments)
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser):
    """Opens tabs with Playwright's context options, such as `java_script_enabled=False`.

    The test fails if a page's script raises an error, or if a page asks for anything remote.
    """
    contexts, faults = [], []

    def note_remote(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            faults.append(f"asked for {request.url}")

    def open_tab(**options):
        context = browser.new_context(**{"viewport": DESKTOP, "offline": True, **options})
        contexts.append(context)
        context.set_default_timeout(20_000)
        context.on("request", note_remote)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    """A fresh desktop tab of the shared browser: `page.goto(path.as_uri())`."""
    return new_page()


@pytest.fixture
def phone(new_page):
    """A fresh tab on a narrow touch screen."""
    return new_page(**PHONE)
