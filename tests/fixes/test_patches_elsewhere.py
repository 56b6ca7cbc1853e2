"""A patch for a file that git cannot reach from the current folder."""

import subprocess

import pytest

from tfmagic.run.fixing.patches import patch_for


@pytest.mark.parametrize("in_a_repository", [False, True])
@pytest.mark.parametrize("path", ["../My Drive/my train.py", "link/my train.py"])
def test_the_command_in_its_first_line_applies_it(tmp_path, monkeypatch, path, in_a_repository):
    for name in ("work", "My Drive"):
        (tmp_path / name).mkdir()
    (tmp_path / "work/link").symlink_to(tmp_path / "My Drive")
    (file := tmp_path / "My Drive/my train.py").write_text("a = 1\n")
    if in_a_repository:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path / "work")

    patch = patch_for(path, "a = 1\n", "a = 2\n")
    (tmp_path / "work/fix.patch").write_text(patch)
    subprocess.run(patch.splitlines()[0].partition("Apply with: ")[2], shell=True, check=True)

    assert file.read_text() == "a = 2\n"
