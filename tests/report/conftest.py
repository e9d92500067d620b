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
        arguments.append("--disable-gpu")  # to emulate one is slow
        browser = playwright.chromium.launch(executable_path=chromium, args=arguments)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def tabs():
    """Open tabs by their options. To open one costs more than most tests do, so they are kept."""
    return {}


@pytest.fixture
def new_page(browser, tabs):
    """Gives the blank tab with some of Playwright's context options, such as `has_touch=True`.

    The test fails if a page's script raises an error, or if a page asks for anything remote.
    """
    used, faults = [], []

    def note_error(error):
        faults.append(str(error))

    def note_remote(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            faults.append(f"asked for {request.url}")

    def open_tab(**options):
        key = repr(options)
        if key not in tabs:
            context = browser.new_context(**{"viewport": DESKTOP, "offline": True, **options})
            context.set_default_timeout(20_000)
            tabs[key] = context.new_page()
        tab = tabs[key]
        tab.on("request", note_remote)
        tab.on("pageerror", note_error)
        used.append(tab)
        return tab

    yield open_tab
    for tab in used:
        tab.goto("about:blank")
        tab.emulate_media(media="null")
        tab.remove_listener("request", note_remote)
        tab.remove_listener("pageerror", note_error)
    assert not faults


@pytest.fixture
def no_charts(monkeypatch):
    """Leave out the spectra and `map.png`, which take most of a small report's time."""
    monkeypatch.setattr("landclass.report.scene_report._spectra", lambda *_: None)
    monkeypatch.setattr("landclass.report.scene_report.map_picture", lambda *_: b"")


@pytest.fixture
def page(new_page):
    """A blank desktop tab of the shared browser: `page.goto(path.as_uri())`."""
    return new_page()


@pytest.fixture
def phone(new_page):
    """A blank tab on a narrow touch screen."""
    return new_page(**PHONE)
