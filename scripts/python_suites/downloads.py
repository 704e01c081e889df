"""Keeps what was fetched, in folders that exist only once they are complete."""

import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path


class Unavailable(Exception):
    """A suite cannot be had. The message says why, and how to get it."""


def fetch_once(folder: Path, fetch: Callable[[Path], Path]) -> Path:
    """`fetch` gets an empty folder to work in, and returns the part of it to keep."""
    if not folder.exists():
        print(f"Fetching {folder}", flush=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fetch(Path(scratch)).rename(folder)
    return folder


def run_tool(*command: str | Path, cwd: Path, advice: str) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)
    except OSError as error:
        raise Unavailable(f"{error}\n{advice}") from error
    except subprocess.CalledProcessError as error:
        words = shlex.join(map(str, command))
        raise Unavailable(f"`{words}` failed:\n{error.stderr}{advice}") from error
    return done.stdout
