"""Files as people save them, and what the command refuses. No user code runs, so no process is needed."""

import ast
import json
import shutil

import pytest

import tfmagic
from tests.api.test_storage import FORMAT_1
from tests.command.shell import notebook_text
from tfmagic.cli import main
from tfmagic.command.inputs import read_input
from tfmagic.command.outputs import task_in_cluster

SCRIPT = "name = 'café €'\nprint(name)\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capsys, *words):
    try:
        status = main(words)
    except SystemExit as stop:
        status = stop.code
    output = capsys.readouterr()
    assert (status, output.out, output.err.count("tfmagic: ")) == (2, "", 1)
    return output.err


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("heading", "encoding"),
    [("", "utf-8"), ("", "utf-8-sig"), ("#!/usr/bin/env python\n# -*- coding: cp1252 -*- é\n", "cp1252")],
)
def test_a_script_is_read_as_python_reads_it(tmp_path, newline, heading, encoding):
    (tmp_path / "train").write_text(heading + SCRIPT, encoding, newline=newline)
    assert ast.parse(read_input("train").source).body[0].value.value == "café €"


@pytest.mark.parametrize("name", ["a.ipynb", "a.IPYNB", "a.ipynb.txt", "a.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_is_known_by_its_content(tmp_path, name, encoding):
    cell = {"cell_type": "code", "source": SCRIPT.replace("\n", "\r\n")}
    (tmp_path / name).write_text(notebook_text(cell, " "), encoding)
    assert read_input(name).cells == ((SCRIPT, False, 0),)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.py", SCRIPT.encode("utf-16"), "saved as UTF-16"),
        ("a.py", b"x = 1\nname = 'caf\xe9'", "Save the file as UTF-8"),
        ("a.py", b"# coding: klingon\n", "unknown encoding: klingon"),
        ("a.keras", b"PK\x03\x04\0\0", "not a script"),
        ("a.py", b"x = 1\nif x\n", "Line 2 is not valid Python: expected ':'.\n    if x"),
        ("a.py", b"x = 1\nreturn x\n", "Line 2 is not valid Python: 'return' outside function"),
        ("a.py", b"!pip install tensorflow\n", "work only in a notebook"),
        ("a.py", b"\n", "empty"),
        ("a.ipynb", b"", "empty"),
        ("a.ipynb", notebook_text("x = 1")[:-9].encode(), "not valid JSON: line 1"),
        ("a.ipynb", b"[]", "no list of cells"),
        ("a.ipynb", b'{"nbformat": 3, "worksheets": []}', "format 4"),
        ("a.ipynb", notebook_text("x <- 1", kernelspec={"language": "R"}).encode(), "written in R"),
        ("a.ipynb", notebook_text({"cell_type": "code", "source": [1]}).encode(), "cell 1 is not text"),
        ("a.ipynb", notebook_text("x = 1", {}).encode(), "cell 2 has no known cell_type"),
        ("a.ipynb", notebook_text().encode(), "no code"),
        ("a.json", b'{"format": 2}', "Upgrade tfmagic"),
        ("a.html", b"<html>", "Only a report saved as .json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gets_one_message_with_the_cause(tmp_path, capsys, name, content, words):
    (tmp_path / name).write_bytes(content)
    message = refusal(capsys, "-o", "report.json", name)
    assert message.startswith(f"tfmagic: {name}: ")
    assert words in message
    assert not (tmp_path / "report.json").exists()


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [("a.py", 11_000_000, "may have 10 MB"), ("a.ipynb", 10**10, "larger than 200 MB")],
)
def test_an_oversized_file_is_refused(tmp_path, capsys, name, size, words):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    assert words in refusal(capsys, name)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "name a script"),
        (("gone.py",), "gone.py: There is no such file."),
        ((".",), "is a folder"),
        (("--steps", "0", "a.py"), "above 0"),
        (("--fail", "a.py"), "unrecognized arguments: --fail"),
        (("--silence", "slow", "a.py"), "no finding 'slow'"),
        (("-o", "a.py", "a.py"), "does not tell the format"),
        (("-o", "a.py/report.json", "a.py"), "a.py is not a folder"),
        (("saved.json", "-o", "saved.json"), "would overwrite the file that is being read"),
        (("saved.json", "extra"), "only a script takes arguments"),
        (("saved.json", "--steps", "3"), "apply only to a run"),
    ],
)
def test_a_mistaken_command_line_is_refused_before_anything_runs(tmp_path, capsys, words, cause):
    (tmp_path / "a.py").write_text("print('ran')")
    shutil.copy(FORMAT_1, "saved.json")
    assert cause in refusal(capsys, *words)


def test_a_saved_report_is_shown_converted_and_judged(tmp_path, capsys):
    report = tfmagic.load(FORMAT_1)
    assert main([str(FORMAT_1), "--fail-on", "error"]) == 0
    assert capsys.readouterr().out == tfmagic.render(report)

    assert main(["-o", "r.md", str(FORMAT_1), "-o", "r.html", "--fail-on", "warning"]) == 3
    assert "applies to 1 finding: python-argument" in capsys.readouterr().err
    assert (tmp_path / "r.md").read_text("utf-8") == tfmagic.render(report, "markdown")
    assert "Plotly" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("config", "task"),
    [
        ({"cluster": {"chief": ["a"], "worker": ["b"]}, "task": {"type": "chief", "index": 0}}, "chief-0"),
        ({"cluster": {"worker": ["a"]}, "task": {"type": "evaluator", "index": 0}}, "evaluator-0"),
        ({"cluster": {"worker": ["a"]}, "task": {"type": "worker", "index": 0}}, None),
        ({"cluster": []}, None),
    ],
)
def test_only_a_task_among_several_gets_a_name_of_its_own(monkeypatch, config, task):
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert task_in_cluster() == task
