"""Retakes docs/images/dashboard.png from a real run of an example: python -m tests.browser.screenshot"""

import tempfile
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.browser.chromium import PATIENCE_MS, Window, launch
from tests.browser.notebooks import Notebook, installed_application
from tests.browser.server import serve

REPOSITORY = Path(__file__).parents[2]


def main() -> None:
    example = nbformat.read(REPOSITORY / "notebooks/slow-input.ipynb", as_version=4)
    sources = [cell.source for cell in example.cells if cell.cell_type == "code"]
    shown = next(index for index, source in enumerate(sources) if source.startswith("%%tfprofile"))
    sources[shown] = sources[shown].replace("%%tfprofile", "%%tffix")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        tempfile.TemporaryDirectory() as home,
        serve(installed_application(), Path(home)) as server,
        sync_playwright() as playwright,
        launch(playwright) as browser,
    ):
        notebook = Notebook(server, Window(browser, width=1090, height=3000, scale=1.5), sources)
        for index in range(shown + 1):
            cell = notebook.run(index)
        # Selecting another cell takes the highlight off this one.
        notebook.prompt(notebook.cells.first).click()
        whole, chart = cell.bounding_box(), cell.locator(".tfmagic-tabs").bounding_box()
        clip = {**whole, "height": chart["y"] + chart["height"] + 8 - whole["y"]}
        notebook.page.screenshot(path=REPOSITORY / "docs/images/dashboard.png", clip=clip)
        notebook.close()


if __name__ == "__main__":
    main()
