"""Installed outside the checkout, Separatrix runs the paper's study."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pip(command, *arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", command, "--quiet", "--no-deps", "--no-build-isolation", *arguments], check=True
    )


def sources(folder):
    return {path.relative_to(folder) for path in folder.glob("separatrix*/**/*") if ".dist-info" not in str(path)}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--wheel-dir", folder, ROOT)
    pip("install", "--no-compile", "--target", folder / "site", *folder.glob("*.whl"))
    return folder / "site"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_git_url_installs_what_the_wheel_does(installed, tmp_path):
    pip("install", "--no-compile", "--target", tmp_path, f"git+{ROOT.as_uri()}")
    assert sources(tmp_path) == {path for path in sources(installed) if "__pycache__" not in path.parts}


def test_the_wheel_runs_the_study(installed, tmp_path):
    command = [installed / "bin" / "separatrix", "run", "--energy", "2", "--budget", "100", "--output", "figure.png"]
    run = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(installed)}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "r = 6" in run.stdout
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert list(installed.rglob("integrator*.nbi")), "the installed integrator was not the one that ran"
