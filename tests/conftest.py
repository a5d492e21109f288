import gc
import os
import shutil

import pytest


def pytest_collection_modifyitems(items):
    gc.freeze()  # What the test modules have imported stays, and need not be searched for garbage.
    for item in items:
        if item.path.parent.name == "e2e":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never touch the user's own cache, unless GRADER_CACHE names one to share."""
    with pytest.MonkeyPatch.context() as patch:
        if "GRADER_CACHE" not in os.environ:
            own = tmp_path_factory.getbasetemp()
            of_all_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
            patch.setenv("GRADER_CACHE", str(of_all_workers / "grader-cache"))
        yield


@pytest.fixture(scope="session")
def open_room(tmp_path_factory):
    """One warm parent for every test that marks notebooks in this process."""
    from room import open_room

    with open_room(tmp_path_factory.mktemp("room")) as opened:
        yield opened


@pytest.fixture(scope="module")
def room(open_room):
    """A module's engines end with it. Their paused processes would slow down all later tests."""
    with open_room.closing_its_engines():
        yield open_room


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        paths = map(shutil.which, (*names, playwright.chromium.executable_path))
        if not (chromium := next(filter(None, paths), None)):
            pytest.skip("no Chromium is installed")
        yield playwright.chromium.launch(executable_path=chromium)
