"""The suites: where each comes from, and which of its files run."""

from dataclasses import dataclass
from pathlib import Path

from . import debian, pypi

PYTEST = "pytest==9.2.0 iniconfig==2.3.1 packaging==26.4 pluggy==1.7.0 Pygments==2.21.1"
TRIO = (
    "trio==0.35.0 attrs==26.1.0 idna==3.22 outcome==1.3.0.post0 sniffio==1.3.1"
    " sortedcontainers==2.4.0"
)
HYPOTHESIS = "hypothesis==6.179.0 sortedcontainers==2.4.0"


@dataclass(frozen=True)
class Suite:
    driver: str
    # It goes on `PYTHONPATH`.
    library: Path
    # `files` are relative to it.
    root: Path
    files: list[str]
    # Each process compiles the test framework again, but small batches keep all cores busy.
    files_per_process: int


def pytest_suite(library: Path, root: Path, tests: str, files_per_process: int) -> Suite:
    files = sorted(str(it.relative_to(root)) for it in (root / tests).rglob("test_*.py"))
    return Suite("drive_pytest", library, root, files, files_per_process)


def cpython(downloads: Path) -> Suite:
    library = debian.cpython_tests(downloads)
    lines = Path(__file__).with_name("cpython_tests.txt").read_text().splitlines()
    files = [name for line in lines if not line.startswith("#") for name in line.split()]
    return Suite("drive_unittest", library, library, files, files_per_process=10)


def networkx(downloads: Path) -> Suite:
    """Only its algorithms, to save time. They use its graph classes and generators too.

    It skips by itself the tests that are marked slow, and those that need numpy or the like.
    """
    library = pypi.wheels(downloads, f"networkx==3.7 {PYTEST}")
    return pytest_suite(library, library, "networkx/algorithms", files_per_process=30)


def toolz(downloads: Path) -> Suite:
    library = pypi.wheels(downloads, f"toolz==1.2.0 {PYTEST}")
    return pytest_suite(library, library, "toolz", files_per_process=30)


def jinja2(downloads: Path) -> Suite:
    package = "Jinja2==3.1.6"
    library = pypi.wheels(downloads, f"{package} MarkupSafe==3.0.4 {TRIO} {PYTEST}")
    return pytest_suite(library, pypi.sdist(downloads, package), "tests", files_per_process=30)


def attrs(downloads: Path) -> Suite:
    package = "attrs==26.1.0"
    needs = f"cloudpickle==3.1.3 Pympler==1.1 {HYPOTHESIS} {PYTEST}"
    library = pypi.wheels(downloads, f"{package} {needs}")
    return pytest_suite(library, pypi.sdist(downloads, package), "tests", files_per_process=30)


SUITES = {fetch.__name__: fetch for fetch in (cpython, networkx, toolz, jinja2, attrs)}
