#!/usr/bin/env python3
"""Fails if the top-level modules of a Rust crate import each other in a cycle.

Usage: import_cycles.py SRC-FOLDER...

Rust allows such cycles, but a reader can then understand none of the modules before the others.
A top-level module is a file or a folder directly under SRC-FOLDER. The sources are read as text,
so nothing needs to be built. A module imports another if it has a path that starts at the crate's
root, by `crate::` or by enough `super::`, and goes on to that module or to one of its items that
the root re-exports.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# For each module, the modules that it imports, each with the place of one such import.
Imports = dict[str, dict[str, str]]

ROOT_FILES = ("lib.rs", "main.rs")
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/
      | \b[bc]?r(\#*)".*?"\1
      | "(?:\\.|[^"\\])*"
      | '(?:\\.|[^'\\])'""",
    re.DOTALL | re.VERBOSE,
)
BRACE_OR_PATH = re.compile(r"(?P<module>\bmod\s+\w+\s*)?\{|\}|\bcrate::|\b(?:super::)+")


def code_of(file: Path) -> str:
    """The file without its comments and literals. Each line keeps its number."""
    return COMMENT_OR_LITERAL.sub(lambda it: " " + "\n" * it[0].count("\n"), file.read_text())


def first_segments(path: str) -> list[str]:
    """`a::b` gives `a`, and `{a::{b, c}, d}` gives `a` and `d`. Text may follow the path."""
    if not path.startswith("{"):
        return re.findall(r"^(?:\w+|\*)", path)
    group = path[1:].partition(";")[0]
    nested = 1
    while nested:
        group, nested = re.subn(r"\{[^{}]*\}", "", group)
    return re.findall(r"(?:^|,)\s*(\w+|\*)", group.partition("}")[0])


def names_from_root(code: str, depth: int) -> Iterator[tuple[str, int]]:
    """Each name that the code takes from the crate's root, with its line.

    `depth` is how many `super::` lead from the code's file to the root.
    """
    # For each brace that is open, whether it is that of an inline module, such as `mod tests`.
    braces: list[bool] = []
    for token in BRACE_OR_PATH.finditer(code):
        if token[0].endswith("{"):
            braces.append(token["module"] is not None)
        elif token[0] == "}":
            del braces[-1:]
        elif token[0] == "crate::" or token[0].count("super") == depth + sum(braces):
            names = first_segments(code[token.end() :])
            if "*" in names:
                # After a glob, any word that is not inside a path may be a name of the root's.
                names = re.findall(r"(?<![\w.:])\w+", code)
            line = code.count("\n", 0, token.start()) + 1
            yield from ((name, line) for name in names)


def owners(src: Path, modules: set[str]) -> dict[str, str]:
    """The module behind each name in the crate's root."""
    found: dict[str, str] = {}
    for root in filter(Path.exists, (src / name for name in ROOT_FILES)):
        for module, items in re.findall(r"\buse (?:crate::|self::)?(\w+)::([^;]*);", code_of(root)):
            if module in modules:
                found |= dict.fromkeys(re.findall(r"\w+", items), module)
    return found | {module: module for module in modules}


def imports_of(src: Path) -> Imports:
    paths = {
        file: file.relative_to(src).with_suffix("").parts
        for file in sorted(src.rglob("*.rs"))
        if file.relative_to(src).parts[0] not in (*ROOT_FILES, "bin")
    }
    imports: Imports = {path[0]: {} for path in paths.values()}
    owner_of = owners(src, set(imports))
    for file, path in paths.items():
        depth = len(path) - (path[-1] == "mod")
        for name, line in names_from_root(code_of(file), depth):
            if name in owner_of and owner_of[name] != path[0]:
                imports[path[0]].setdefault(owner_of[name], f"{file}:{line}")
    return imports


def cycles(imports: Imports) -> list[list[str]]:
    """The groups of modules in which each reaches every other."""
    reach = {module: set(imported) for module, imported in imports.items()}
    for via in imports:
        for reached in reach.values():
            if via in reached:
                reached |= reach[via]
    groups = {frozenset(it for it in reach[module] if module in reach[it]) for module in imports}
    return sorted(sorted(group) for group in groups if group)


def report(src: Path) -> Iterator[str]:
    """The lines that say what is wrong with one crate."""
    if not any((src / name).exists() for name in ROOT_FILES):
        yield f"{src} has no lib.rs or main.rs; name a crate's src folder"
        return
    imports = imports_of(src)
    for cycle in cycles(imports):
        yield f"{src}: these modules import each other: {', '.join(cycle)}"
        for module in cycle:
            for imported, place in sorted(imports[module].items()):
                if imported in cycle:
                    yield f"  {place}: {module} imports {imported}"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    problems = [line for folder in sys.argv[1:] for line in report(Path(folder))]
    sys.exit("\n".join(problems) or None)
