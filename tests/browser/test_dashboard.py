"""The dashboard in a real notebook. Starting one is slow, so each test follows a whole story."""

import json
from dataclasses import replace

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.browser.notebooks import open_tab, showing, shown_frame
from tests.views import samples
from tests.views.markup import Document

pytestmark = pytest.mark.browser

SETUP = """\
%load_ext tfmagic
import os, time
import tensorflow as tf

def wait_for(gate):
    while not os.path.exists(gate):
        time.sleep(0.05)

@tf.function
def scale(values, factor):
    return values * factor

@tf.function
def total(values):
    return tf.reduce_sum(values)
"""
# The cell stands still until the test has seen the panel, so nothing depends on the machine's speed.
RETRACING = """\
%%tfcompare
for factor in range(20):
    if factor in (3, 12):
        wait_for(f"gate-{factor}")
    scaled = scale(tf.ones(4), factor)
result = total(scaled)
"""
# Its first run takes minutes, and the test does not wait for it.
UNROLLED = """\
%%tfprofile
count = tf.Variable(0.0)

@tf.function
def inner():
    for _ in range(200):
        count.assign_add(1.0)

@tf.function
def outer():
    for _ in range(200):
        inner()

outer()
"""


def test_a_run_from_the_live_panel_to_the_reopened_notebook(open_notebook, server, window, tmp_path):
    notebook = open_notebook(SETUP, RETRACING)
    notebook.run(0)
    cell = notebook.start(1)
    panel = cell.locator(".tfmagic-live")
    traces = panel.locator(".tfmagic-trace-count").first
    expect(traces).to_have_text("3")
    (server.folder / "gate-3").touch()
    expect(traces).to_have_text("12")
    expect(panel).to_contain_text("python-argument")
    expect(notebook.prompt(cell)).to_contain_text("*")
    (server.folder / "gate-12").touch()
    notebook.wait(cell)
    expect(panel).to_have_count(0)
    expect(cell.locator(".tfmagic-report")).to_contain_text("python-argument")
    expect(cell.locator(".tfmagic-mode").nth(1)).to_be_visible()

    open_tab(cell, "Compare")
    # Rehearsals find the gates open, so the real run's mode is rehearsed too, and shown if it is faster.
    runs = 3 if "both modes were rehearsed" in cell.text_content() else 2
    expect(shown_frame(cell).locator("path.box")).to_have_count(runs)
    expect(shown_frame(cell).locator(".scatterlayer path.js-line").first).to_be_attached()

    open_tab(cell, "Steps")
    steps = shown_frame(cell)
    steps.get_by_label("Include warm-up").uncheck()
    expect(steps.locator(".xtick").first).to_have_text("2")
    steps.get_by_label("Log scale").check()
    steps.locator(".nsewdrag").first.hover(force=True)
    expect(steps.locator(".hoverlayer")).to_contain_text("factor")
    steps.get_by_label("Run").select_option("eager (rehearsal)")
    expect(steps.locator(".infolayer .legend")).not_to_contain_text("traced")

    open_tab(cell, "Traces")
    expect(cell.locator(".tfmagic-signatures mark:visible")).to_have_count(19)
    for part in ("th", "td"):
        expect(cell.locator(f".tfmagic-signatures {part}").nth(1)).to_have_css("text-align", "left")

    for key, title in (("ArrowLeft", "Steps"), ("Home", "Account"), ("End", "Devices"), ("Space", "Devices")):
        window.page.keyboard.press(key)
        expect(cell.get_by_role("tab", selected=True)).to_have_text(title)
    expect(cell.locator(".tfmagic-explorer .tfmagic-devices")).to_contain_text("in use")

    saved = notebook.save()
    assert notebook.path.stat().st_size < 300_000
    assert "jupyter.widget" not in json.dumps(saved.cells)

    # Reopened, the notebook gets a new kernel that knows nothing of the run.
    window.page.goto("about:blank")
    notebook.stop_kernels()
    window.page.emulate_media(color_scheme="dark")
    notebook.reopen()
    use_the_explorer(cell)
    expect(cell).not_to_contain_text("widget")

    # An edit breaks the signature, so this copy opens as a stranger's notebook would.
    saved.cells[0].source += "# edited"
    notebook.open(saved)
    expect(cell.locator(".tfmagic-report")).to_contain_text("python-argument")
    expect(cell.locator("button:visible, iframe:visible")).to_have_count(0)
    for title in ("Steps", "Traces"):
        cell.locator(".tfmagic-explorer > details > summary", has_text=title).click()
    expect(cell.locator(".tfmagic-steps img")).to_be_visible()
    expect(cell.locator(".tfmagic-steps img")).not_to_have_js_property("naturalWidth", 0)
    expect(cell.locator(".tfmagic-signatures mark:visible")).to_have_count(19)

    expect(cell.locator(".tfmagic-signatures td").nth(1)).to_have_css("text-align", "left")

    exported = tmp_path / "exported.html"
    exported.write_text(HTMLExporter(template_name="basic").from_notebook_node(saved)[0], "utf-8-sig")
    window.page.goto(exported.as_uri())
    use_the_explorer(window.page.locator("body"))
    assert window.errors == []


def use_the_explorer(cell):
    open_tab(cell, "Steps")
    expect(shown_frame(cell).locator(".barlayer .point").first).to_be_attached()
    open_tab(cell, "Traces")
    expect(cell.locator("iframe:visible")).to_have_count(0)
    cell.get_by_text("Signatures of total").click()
    expect(cell.locator(".tfmagic-signatures:visible").last).to_contain_text("values=float32 (4,)")


@pytest.mark.one_stack
def test_an_unrolled_loop_is_on_screen_while_its_first_run_blocks(open_notebook):
    notebook = open_notebook(SETUP, UNROLLED)
    notebook.run(0)
    cell = notebook.start(1)
    expect(cell.locator(".tfmagic-live")).to_contain_text("unrolled-loop")
    expect(notebook.prompt(cell)).to_contain_text("*")


def test_the_fix_button_adds_one_cell_and_markup_stays_text(open_notebook, server, window):
    report = samples.full_of_markup()
    report = replace(report, fix=replace(report.fix, cell=samples.FIX.cell))
    sources = ["print(*range(300), sep='\\n')\n" + showing(report, server), "untouched = 1"]
    notebook = open_notebook(*sources)
    cell = notebook.run(0)
    expect(cell.locator(".tfmagic-report")).to_contain_text("<b id=injected>$a$")
    # Notebook 6 puts a long output into a box, which must not cut off the report.
    whole, button = cell.bounding_box(), cell.get_by_role("button", name="Copy the fix").bounding_box()
    assert button["y"] < whole["y"] + whole["height"]
    open_tab(cell, "Compare")
    expect(shown_frame(cell).locator("path.box")).to_have_count(2)
    expect(window.page.locator("#injected, img[onerror], .MathJax")).to_have_count(0)

    open_tab(cell, "Account")
    cell.locator("[data-line]").last.click()
    # A notebook's own styles for tables would wrap a line of source.
    assert cell.locator(".tfmagic-listing tr[aria-current=true]").bounding_box()["height"] < 30

    cell.get_by_role("button", name="Put the fix in a new cell").dblclick()
    expect(cell.get_by_role("status").first).to_contain_text("Added below")
    saved = notebook.save()
    assert [each.source for each in saved.cells] == [sources[0], samples.FIX.cell.rstrip(), sources[1]]

    cell.get_by_role("button", name="Copy as Markdown").click()
    expect(cell.get_by_role("status").last).to_contain_text("Copied")
    assert window.page.evaluate("navigator.clipboard.readText()").startswith("**")
    with window.page.expect_download() as download:
        cell.get_by_role("button", name="Download as a page").click()
    assert not Document(download.value.path().read_text("utf-8")).has_injected_markup()

    saved.cells[1].source += "# edited"
    notebook.open(saved)
    expect(notebook.cells.first).to_contain_text("verified fix")
    expect(notebook.cells.first.get_by_text("Put the fix in a new cell")).to_be_hidden()
    assert window.errors == []


@pytest.mark.one_stack
def test_without_the_cdn_charts_are_still_pictures_unless_plotly_is_embedded(open_notebook, server, window):
    window.cdn_reachable = False
    report = samples.recompiling()
    notebook = open_notebook(showing(report, server), showing(report, server, embed_plotly=True))
    cell = notebook.run(0)
    open_tab(cell, "Steps")
    expect(shown_frame(cell).get_by_role("status")).to_contain_text("could not be loaded")
    expect(shown_frame(cell).locator("img")).to_be_visible()
    expect(cell.locator(".tfmagic-steps table")).to_contain_text("float32[16, 13]")

    window.page.set_viewport_size({"width": 700, "height": 1400})
    cell = notebook.run(1)
    open_tab(cell, "Steps")
    expect(shown_frame(cell).locator(".barlayer .point").first).to_be_attached()
    for part in (".tfmagic-report", ".tfmagic-explorer"):
        box = cell.locator(part).bounding_box()
        assert box["x"] + box["width"] <= 700
