"""pip installs the package from each kind of source, here with no network."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


def from_checkout():
    return ROOT


def from_wheel():
    subprocess.run([*PIP, "wheel", *OFFLINE, ROOT], check=True)
    (wheel,) = Path().glob("gpubatch-*-py3-none-any.whl")
    return wheel


def from_git():
    shutil.copytree(ROOT / "src/python", "copy/src/python")
    shutil.copytree(ROOT / "docs", "copy/docs")
    for name in "pyproject.toml", "CMakeLists.txt", "LICENSE":
        shutil.copy(ROOT / name, "copy")
    commit = "git -c user.name=test -c user.email=test@example.org commit -qm copy"
    subprocess.run(f"git init -q && git add . && {commit}", shell=True, cwd="copy", check=True)
    return f"git+{Path('copy').absolute().as_uri()}"


@pytest.mark.parametrize("source", [from_checkout, from_wheel, from_git])
def test_it_works_and_has_the_programs_version(source):
    subprocess.run([*PIP, "install", *OFFLINE, "--target", "site", source()], check=True)
    script = (
        "import gpubatch, importlib.metadata as m;"
        "print(gpubatch.eval('sum(x)', x=[1, 2]).output, 'gpubatch', m.version('gpubatch'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd="site", text=True)
    assert printed == "3 " + subprocess.check_output(["gpubatch", "--version"], text=True)
    assert Path("site/gpubatch/py.typed").exists()
