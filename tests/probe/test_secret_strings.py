"""A string that the user's source does not show is in no report. All secrets here are made up."""

import re

import pytest

import tfmagic
from tests.views.markup import render_html

FORMATS = ("text", "markdown", "json", "trace")
# Put together here, as this file counts as the user's source too.
STEM = "".join(["zeb", "ra"])


def everything_in(report):
    # A saved page holds the same, and all of plotly.js besides.
    return "".join([*(tfmagic.render(report, each) for each in FORMATS), render_html(report, "notebook")])


@pytest.fixture
def secrets(notebook):
    notebook["secrets"] = [f"{STEM}{letter}" for letter in "abcdefgh"]
    notebook["long_secret"] = f"{STEM} and more " * 40


@pytest.mark.every_stack
@pytest.mark.parametrize(
    "argument", ["each", "each.encode()", "{'who': [each]}", "{each: 1}", "{long_secret + each: 1}"]
)
def test_an_argument_is_shown_by_its_type_and_length(notebook, secrets, argument):
    report = notebook.profile(
        f"f = tf.function(lambda x, mode: 1)\nfor each in secrets:\n    f({argument}, 'train')"
    )
    shown = everything_in(report)

    assert STEM not in shown and "'train'" in shown
    if "each:" not in argument:
        old, new = re.findall(r"<\w+ #(\d+), 6 (?:characters|bytes)>", report.findings[0].message)[:2]
        assert old != new


def test_a_string_from_an_earlier_cell_is_shown_unless_it_is_a_credential(notebook):
    notebook.run(f"names = 'okapi tapir'.split()\npassword = '{STEM}'\nf = tf.function(lambda x: 1)")
    report = notebook.profile("for each in [*names, password]:\n    f(each)")

    assert report.runs[0].functions[0].trace_log[1].cause == "x: 'okapi' → 'tapir'"
    assert STEM not in everything_in(report)


def test_a_frozen_value_is_said_to_have_changed(notebook, secrets):
    report = notebook.profile("""
        @tf.function
        def f():
            return tf.constant(current)
        for current in secrets:
            f()
    """)

    assert re.search(r"<str #\d+, 6 characters> → <str #\d+, 6 characters>", report.findings[0].message)
    assert STEM not in everything_in(report)


@pytest.mark.parametrize("argument", ["secrets[0]", "long_secret"])
def test_an_error_that_quotes_an_argument(notebook, secrets, argument):
    cell = f"@tf.function\ndef f(x):\n    raise ValueError(f'{{x}} is refused')\nf({argument})"
    report = notebook.profile(cell, raises=True)

    assert re.fullmatch(r"ValueError: <str #\d+, \d+ characters> is refused", report.runs[0].error)
    assert STEM not in everything_in(report)


def test_a_fix_still_knows_the_keys(notebook, secrets):
    notebook.run(
        "settings = {secrets[0]: 0.0}\nf = tf.function(lambda given: sum(given.values()) * tf.ones(2))"
    )
    report = notebook.magic(
        "tffix", "for n in range(30):\n    settings[secrets[0]] = n / 2\n    out = f(settings)"
    )

    assert (report.fix.status, STEM in report.fix.cell) == ("verified", True)
    assert STEM not in tfmagic.render(report, "markdown")
