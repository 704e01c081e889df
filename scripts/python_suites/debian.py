"""Fetches CPython's `test` package from Debian, since many builds of CPython leave it out.

Debian's releases lag behind CPython, so it comes from unstable, on the machine's own mirror. That
has only the latest patch release, so the version cannot be pinned. The package lists are private:
this needs no root, and leaves the system's alone.
"""

import sysconfig
from pathlib import Path

from .downloads import Unavailable, fetch_once, run_tool

# The system's hooks are cleared, since they would work on the system's caches.
APT_CONFIG = """\
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}/cache";
APT::Update::Error-Mode "any";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def cpython_tests(downloads: Path) -> Path:
    """Returns a folder that holds only `test`, so that the standard library stays our CPython's."""
    python = f"python{sysconfig.get_python_version()}"
    folder = downloads / f"{python}-tests"
    # `test.support` is in the second.
    packages = (f"lib{python}-testsuite", f"lib{python}-stdlib")
    advice = (
        "To get it, run `apt-get update` on a Debian that has a mirror among its sources,"
        f" or copy Lib/test from the source of {python} to {folder}/test."
    )

    def unpack(scratch: Path) -> Path:
        def run(*command: str | Path) -> str:
            return run_tool(*command, cwd=scratch, advice=advice)

        mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise Unavailable(f"apt knows no mirror of Debian.\n{advice}")
        (scratch / "sources.list").write_text(f"deb [target=Packages] {mirrors[0]} sid main\n")
        (scratch / "apt.conf").write_text(APT_CONFIG.format(folder=scratch))
        for name in ("lists/partial", "cache", "library"):
            (scratch / name).mkdir(parents=True)
        run("apt-get", "--config-file=apt.conf", "update")
        run("apt-get", "--config-file=apt.conf", "download", *packages)
        for archive in scratch.glob("*.deb"):
            print(f"Unpacking {archive.name}", flush=True)
            run("dpkg-deb", "-x", archive, "unpacked")
        (scratch / "unpacked/usr/lib" / python / "test").rename(scratch / "library/test")
        return scratch / "library"

    return fetch_once(folder, unpack)
