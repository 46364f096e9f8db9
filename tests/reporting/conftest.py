import shutil
from urllib.parse import urlsplit

import pytest

_OFFLINE_FLAGS = (
    "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright's event loop conflicts with the notebook tests."""
    playwright = pytest.importorskip("playwright.sync_api")
    executables = [path for name in ("chromium", "chromium-browser", "google-chrome") if (path := shutil.which(name))]
    if not executables:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=executables[0], args=[f"--{flag}" for flag in _OFFLINE_FLAGS.split()]
        )


@pytest.fixture
def page(browser):
    """Reaches only files and this machine. `fetched` and `errors` list what the page fetched and raised."""
    context = browser.new_context(viewport={"width": 1500, "height": 1000})
    context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), lambda route: route.abort())
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.fetched, page.errors = [], []
    page.on("request", lambda request: page.fetched.append(request.url))
    page.on("pageerror", lambda error: page.errors.append(error))
    yield page
    context.close()
