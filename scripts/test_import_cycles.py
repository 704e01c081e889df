#!/usr/bin/env python3
"""Runs import_cycles.py on small crates."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().with_name("import_cycles.py")
# `upper` imports `lower`, so each import the other way closes a cycle.
CRATE = {
    "lib.rs": "mod lower; mod upper; pub use upper::{Car, parts::Wheel};",
    "upper.rs": "use crate::lower::Bolt;",
}


def check(files: dict[str, str]) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files.items():
            file = Path(folder, "src", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code)
        command = [sys.executable, str(SCRIPT), "src"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr


class ImportCycles(unittest.TestCase):
    def test_a_cycle_fails_and_its_imports_are_listed(self) -> None:
        longer = {"lower.rs": "// A comment.\nuse crate::base::X;", "base.rs": "use crate::Car;"}
        report = (
            "src: these modules import each other: base, lower, upper\n"
            "  src/base.rs:1: base imports upper\n"
            "  src/lower.rs:2: lower imports base\n"
            "  src/upper.rs:1: upper imports lower\n"
        )
        self.assertEqual(check(CRATE | longer), (1, report))

    def test_each_way_to_reach_another_module_is_seen(self) -> None:
        for name, code in [
            ("lower.rs", "fn f() { crate::upper::g() }"),
            ("lower.rs", "use crate::{\n  lower::{a, b::{c}},\n  Wheel,\n};"),
            ("lower.rs", "use super::upper::Car;"),
            ("lower.rs", "use super::*; fn f(car: Car) {}"),
            ("lower.rs", "mod tests { use super::super::Car; }"),
            ("lower.rs", "mod tests { const C: char = '{'; } use super::Car;"),
            ("lower.rs", 'const URL: &str = "http://x"; use crate::Car;'),
            ("lower/mod.rs", "use super::Car;"),
            ("lower/bolt.rs", "use super::super::{upper};"),
        ]:
            with self.subTest(name=name, code=code):
                status, report = check(CRATE | {name: code})
                self.assertEqual(status, 1)
                self.assertIn("lower imports upper", report)

    def test_paths_inside_a_module_and_mere_mentions_pass(self) -> None:
        for name, code in [
            ("lower.rs", "/// See [`crate::Car`].\n/* crate::upper */"),
            ("lower.rs", 'const A: [&str; 2] = ["crate::Car", r#"" crate::Car"#];'),
            ("lower.rs", "mod tests { use super::{Car, upper}; }"),
            ("lower.rs", "use crate::{lower::{upper, Car}};"),
            ("lower/bolt.rs", "use super::upper;"),
        ]:
            with self.subTest(name=name, code=code):
                self.assertEqual(check(CRATE | {name: code}), (0, ""))

    def test_a_folder_that_is_no_crate_fails(self) -> None:
        status, report = check({})
        self.assertEqual(status, 1)
        self.assertIn("src has no lib.rs or main.rs", report)


if __name__ == "__main__":
    unittest.main()
