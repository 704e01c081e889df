"""Fetches pinned packages from the index that pip is set up for."""

import sys
import tarfile
import zlib
from pathlib import Path

from .downloads import fetch_once, run_tool


def pip(scratch: Path, *arguments: str) -> None:
    advice = f"To get it, give {sys.executable} a pip that reaches a package index."
    # Without dependencies, nothing comes that is not pinned.
    run_tool(sys.executable, "-m", "pip", *arguments, "--no-deps", cwd=scratch, advice=advice)


def wheels(downloads: Path, pins: str) -> Path:
    """Returns a folder in which the packages are installed. It is named for the first."""

    def install(scratch: Path) -> Path:
        pip(scratch, "install", "--only-binary=:all:", "--target=library", *pins.split())
        return scratch / "library"

    key = zlib.crc32(f"{sys.implementation.cache_tag}{sys.abiflags} {pins}".encode())
    return fetch_once(downloads / f"{pins.partition('==')[0]}-{key:08x}", install)


def sdist(downloads: Path, pin: str) -> Path:
    """Returns the source tree of a package, for one whose wheel has no tests."""
    name, version = pin.split("==")

    def unpack(scratch: Path) -> Path:
        pip(scratch, "download", f"--no-binary={name}", pin)
        [archive] = scratch.glob("*.tar.gz")
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
        return scratch / archive.name.removesuffix(".tar.gz")

    return fetch_once(downloads / f"{name}-{version}-source", unpack)
