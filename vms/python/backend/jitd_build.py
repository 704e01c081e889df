"""The build backend: maturin's, with the `jitd` command added to the wheel.

maturin packs a crate's extension or its program, but not both. And its source distribution would
lack the daemon's crate, so ours has the whole repository.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import maturin

PROJECT = Path(__file__).resolve().parent.parent
REPOSITORY = PROJECT.parent.parent

Settings = dict[str, Any] | None

# An editable install has only the extension.
build_editable = maturin.build_editable

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_command() -> str:
    """Returns the path of `jitd`."""
    command = ["cargo", "build", "--release", "--locked", "--package=jitd", "--bin=jitd"]
    output = subprocess.check_output([*command, "--message-format=json-render-diagnostics"])
    return str(next(filter(None, (json.loads(it).get("executable") for it in output.splitlines()))))


def run_wheel_tool(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True)


def prepare_metadata_for_build_wheel(directory: str, config_settings: Settings = None) -> str:
    directory = str(Path(directory).resolve())
    with contextlib.chdir(PROJECT):
        return str(maturin.prepare_metadata_for_build_wheel(directory, config_settings))


def build_wheel(
    directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    destination = Path(directory).resolve()
    with contextlib.chdir(PROJECT), tempfile.TemporaryDirectory() as work:
        name = str(maturin.build_wheel(work, config_settings))
        run_wheel_tool("unpack", "--dest", work, Path(work, name))
        release = "-".join(name.split("-")[:2])
        scripts = Path(work, release, f"{release}.data", "scripts")
        scripts.mkdir(parents=True)
        shutil.copy(build_command(), scripts)
        run_wheel_tool("pack", "--dest-dir", destination, Path(work, release))
    return name


def build_sdist(directory: str, config_settings: Settings = None) -> str:
    """Packs the last commit."""
    with tempfile.TemporaryDirectory() as work:
        info = Path(work, prepare_metadata_for_build_wheel(work, config_settings))
        metadata = (info / "METADATA").read_text()
    build_system = (PROJECT / "pyproject.toml").read_text().partition("\n\n")[0]
    build_system = build_system.replace('["backend"]', '["vms/python/backend"]')
    archive = Path(directory, f"{info.stem}.tar.gz").resolve()
    command = ["git", "archive", f"--prefix={info.stem}/", f"--output={archive}"]
    for name, text in ("PKG-INFO", metadata), ("pyproject.toml", build_system + "\n"):
        command.append(f"--add-virtual-file={info.stem}/{name}:{text}")
    subprocess.run([*command, "HEAD"], cwd=REPOSITORY, check=True)
    return archive.name
