"""The code and the commands in the client's pages, and the examples, in the order in which a reader meets them."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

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
        ("manifolds.md", {"islands.png"}, "['direct dissociation' 'non-reactive']\n[('outer', False), "),
    ],
    ids=["tutorial", "client", "cli", "manifolds"],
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
