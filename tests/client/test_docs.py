"""The code and the commands in the client's pages, and the examples, in the order in which a reader meets them."""

import json
import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from tests import servers

ROOT = Path(__file__).parents[2]
EXAMPLE_ID = "3f9a1c0b5d7e2468"


def follow(page, command, client):
    """Run each block. One that is neither Python nor shell is the file whose name ends the text before it."""
    namespace, text = {}, (ROOT / "docs" / page).read_text()
    blocks = re.findall(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert len(blocks) == text.count("```") / 2
    for name, language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), namespace)  # noqa: S102
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line.replace(EXAMPLE_ID, next(client.studies()).id))
                assert program == "separatrix"
                command(arguments)
        else:
            Path(name).write_text(code)
    return namespace


def figures():
    return {path.name for path in Path().iterdir() if path.read_bytes().startswith((b"\x89PNG", b"%PDF"))}


@pytest.mark.usefixtures("pyplot", "study")
@pytest.mark.parametrize(
    ("page", "saved", "printed"),
    [
        ("tutorial.md", {"well.png", "table.png"}, "['product' 'return' None]\n" * 2),
        ("client.md", {"islands.pdf", "flux.png"}, "\nbudget "),
        ("cli.md", {"paper.png", "flux.png", "escape.pdf"}, ""),
        ("architecture.md", set(), "[11]\n"),
        ("manifolds.md", {"islands.png"}, "['direct dissociation' 'non-reactive']\n[('outer', False), "),
    ],
    ids=["tutorial", "client", "cli", "architecture", "manifolds"],
)
def test_page(command, client, capsys, page, saved, printed):
    follow(page, command, client)
    assert figures() == saved
    assert printed in capsys.readouterr().out


@pytest.mark.usefixtures("at_server", "pyplot")
def test_flux_sweep():
    example = runpy.run_path(ROOT / "examples/flux_sweep.py")
    assert figures() == {"flux_sweep.png"}
    # The action of the saddle's orbit at E = 0.19, by shooting.
    assert example["flux"][1] == pytest.approx(0.0845312, abs=0.01)


def test_earth_moon(command):
    shown = command(["run", str(ROOT / "examples/earth_moon.toml"), "--output", "earth_moon.png"]).stdout
    assert figures() == {"earth_moon.png"}
    assert all(name in shown for name in ("earth", "outside", "impact"))


def test_the_readme(command, client, server):
    """`make` is left out: the command that `make demo` runs is in cli.md, and its install is what runs the tests."""
    text = (ROOT / "README.md").read_text()
    assert re.search(r"separatrix (run .*)", (ROOT / "Makefile").read_text())[1] in (ROOT / "docs/cli.md").read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})  # noqa: S102
    assert figures() == {"well.png"}
    curl = shlex.split(
        re.search(r"^curl .*?'$", text.replace("\\\n", ""), re.MULTILINE)[0].replace("localhost:8000", server.url)
    )
    key = f"Authorization: Bearer {os.environ['SEPARATRIX_API_KEY']}"
    answer = subprocess.run(
        [servers.program("curl"), *curl[1:], "--noproxy", "*", "-H", key], capture_output=True, check=True
    )
    assert client.study(json.loads(answer.stdout)["id"]).wait(progress=False).info.trajectories == 500


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
