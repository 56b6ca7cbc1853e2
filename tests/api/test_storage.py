import dataclasses
import errno
import json
import math
import os
import re
from pathlib import Path

import pytest

import tfmagic
from tests.support.notebook import compared_runs
from tests.views import samples
from tfmagic.reports import storage

FORMAT_1 = Path(__file__).with_name("format-1.json")


def changed_fixture(folder, change):
    plain = json.loads(FORMAT_1.read_text())
    change(plain)
    path = folder / "changed.json"
    path.write_text(json.dumps(plain))
    return path


@pytest.mark.every_stack
@pytest.mark.parametrize("sample", samples.EVERY_KIND)
def test_a_report_comes_back_as_it_was_saved(sample, tmp_path):
    path = tmp_path / "new folder" / "résumé.json"
    tfmagic.save(sample(), str(path))
    assert tfmagic.load(path) == sample()
    assert os.listdir(path.parent) == [path.name]


def test_a_stored_report_of_format_1_still_loads_and_renders():
    """The fixture stands for files on users' disks, so it is never regenerated."""
    report = tfmagic.load(FORMAT_1)
    finding, run = report.findings[0], report.runs[0]
    assert (finding.code, finding.argument, finding.line, finding.source) == (
        "python-argument",
        "index",
        7,
        "record(index)",
    )
    assert [(each.name, each.calls, each.traces) for each in run.functions] == [("record", 6, 6)]
    assert [each.mode for each in compared_runs(report)] == ["graph", "eager"]
    for format in ("text", "markdown", "html"):
        assert "python-argument" in tfmagic.render(report, format)


def test_every_key_of_format_1_is_still_written():
    def assert_kept(stored, written, path):
        if isinstance(stored, dict):
            for key, value in stored.items():
                assert key in written, f"{path}.{key}"
                assert_kept(value, written[key], f"{path}.{key}")
        elif isinstance(stored, list):
            for old, new in zip(stored, written, strict=True):
                assert_kept(old, new, path)
        else:
            assert stored == written, path

    assert_kept(json.loads(FORMAT_1.read_text()), tfmagic.load(FORMAT_1).to_dict(), "report")


def test_whole_numbers_may_have_a_point(tmp_path):
    def add_points(plain):
        plain["format"], plain["findings"][0]["line"] = 1.0, 7.0

    assert "line 7 " in tfmagic.render(tfmagic.load(changed_fixture(tmp_path, add_points)))


def test_keys_that_a_later_release_adds_are_ignored(tmp_path):
    path = changed_fixture(tmp_path, lambda plain: plain["findings"][0].update(later=[1]))
    assert tfmagic.load(path) == tfmagic.load(FORMAT_1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda plain: plain.update(format=2),
            "has format 2, and this tfmagic reads up to format 1. Upgrade",
        ),
        (lambda plain: plain.pop("format"), "not a tfmagic report"),
        (lambda plain: plain.pop("runs"), "damaged: report lacks 'runs'"),
        (
            lambda plain: plain["runs"][0].update(steps="6"),
            "runs[0].steps should be a whole number, not text",
        ),
        (lambda plain: plain["runs"][0].update(steps=True), "should be a whole number, not true or false"),
        (lambda plain: plain["runs"][0].update(seconds=math.nan), "runs[0].seconds is out of range"),
        (lambda plain: plain["findings"][0].update(severity="bad"), "one of error, warning, note"),
    ],
)
def test_a_report_that_cannot_be_read_whole_is_refused(tmp_path, change, words):
    with pytest.raises(ValueError, match=r"changed\.json: .*" + re.escape(words)):
        tfmagic.load(changed_fixture(tmp_path, change))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b'{"format": 1,\n"verdict": "Noth', "line 2, column 12"),
        (b'{"format": 1,\n<<<<<<< HEAD\n}', "line 2, column 1"),
        (b"<!DOCTYPE html><html>", "not valid JSON"),
        (b'{"format": 1,\n"verdict": "caf\xe9"}', "Line 2 is not valid UTF-8"),
        (b"```json\n{}\n```", "line 1, column 1"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_broken_json_gets_its_cause(tmp_path, data, words):
    (tmp_path / "broken.json").write_bytes(data)
    with pytest.raises(ValueError, match=words):
        tfmagic.load(tmp_path / "broken.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_windows_saved_again_loads(tmp_path, encoding):
    (tmp_path / "again.json").write_text(FORMAT_1.read_text(), encoding, newline="\r\n")
    assert tfmagic.load(tmp_path / "again.json") == tfmagic.load(FORMAT_1)


def test_an_endless_account_is_refused():
    plain = samples.slow_fit().to_dict()
    plain["runs"][0]["account"]["children"] = [plain["runs"][0]["account"]]
    with pytest.raises(ValueError, match="nested too deeply"):
        tfmagic.Report.from_dict(plain)


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(storage.MOST_BYTES + 1)
    with pytest.raises(ValueError, match="larger than 200 MB"):
        tfmagic.load(tmp_path / "huge.json")


def test_a_figure_that_json_cannot_hold_is_saved_as_null():
    report = dataclasses.replace(samples.fixed(), fix=dataclasses.replace(samples.FIX, speedup=math.inf))
    assert json.loads(tfmagic.render(report, "json"))["fix"]["speedup"] is None


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, error):
    def fail(_descriptor):
        raise error

    path = tmp_path / "report.json"
    tfmagic.save(samples.healthy(), path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        tfmagic.save(samples.retracing(), path)
    assert (tfmagic.load(path), os.listdir(tmp_path)) == (samples.healthy(), ["report.json"])


def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "target.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    tfmagic.save(samples.healthy(), link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert tfmagic.load(target) == samples.healthy()


@pytest.mark.parametrize(("name", "format"), [("r.HTML", "html"), ("r.md", "markdown"), ("r.txt", "text")])
def test_the_name_picks_the_format(tmp_path, name, format):
    tfmagic.save(samples.retracing(), tmp_path / name)
    assert (tmp_path / name).read_bytes().decode() == tfmagic.render(samples.retracing(), format)


def test_mistakes_in_the_call_are_named_and_write_nothing(tmp_path):
    report = samples.healthy()
    with pytest.raises(ValueError, match=r"End it in one of \.json, \.html, \.md, \.txt"):
        tfmagic.save(report, tmp_path / "train.py")
    with pytest.raises(TypeError, match="Expected a report"):
        tfmagic.save(None, tmp_path / "r.json")
    with pytest.raises(TypeError, match="comes first"):
        tfmagic.save(tmp_path / "r.json", report)
    with pytest.raises(ValueError, match="no format 'pdf'"):
        tfmagic.render(report, "pdf")
    assert os.listdir(tmp_path) == []
