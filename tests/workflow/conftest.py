import shutil
from contextlib import ExitStack

import pytest

from pseudosim_assets.resources.home import Home
from pseudosim_assets.run import run
from tests.workflow import support


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Two logs and two planners, all run. Tests must not change it."""
    root = tmp_path_factory.mktemp("finished")
    support.write_inputs(root)
    home = support.register(root)
    assert not run(home).failed
    assert support.calls(home)
    return home


@pytest.fixture
def home(finished, tmp_path):
    """A copy of it in another place, with new file times."""
    return Home.open(shutil.copytree(finished.root, tmp_path / "it's [a] 5% home*", copy_function=shutil.copy))


@pytest.fixture
def browse():
    """Opens a page. Playwright then runs an event loop in this thread, so call it after any `run`."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")

    def new_page():
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(120_000)
        return page

    with ExitStack() as stack:
        yield new_page
