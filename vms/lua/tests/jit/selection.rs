//! `only` and `no` choose the units and the optimizations, and never change a result.

use crate::harness::{Run, run};
use jitd_compiler::skipped::optional_passes;
use std::fs;
use tempfile::TempDir;

const THREE_UNITS: &str = "local function a(x) return x + 1 end
    local function b(x) return x + 2 end
    local function c(x) return x + 3 end
    print(a(a(a(a(0)))), b(b(b(b(0)))), c(c(c(c(0)))))";

/// Also returns the name and the text of each dumped unit.
fn run_and_dump(options: &str, program: &str) -> (Run, Vec<(String, String)>) {
    let folder = TempDir::new().unwrap();
    let options = format!("sync,verify,{options},dump={}", folder.path().display());
    let run = run(&options, &["-e", program]);
    let files = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
    let mut units: Vec<_> =
        files.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect();
    units.sort();
    (run, units)
}

#[test]
fn only_compiles_its_units_under_the_numbers_that_they_have_without_it() {
    for (range, wanted) in [("..", "abc"), ("2", "b"), ("2..3", "bc"), ("..1", "a"), ("0", "")] {
        let (run, units) = run_and_dump(&format!("threshold=2,only={range}"), THREE_UNITS);
        assert_eq!(run.stdout, "4\t8\t12\n");
        assert_eq!(run.log.lines().count(), 3, "{}", run.log);
        let mut dumps = units.iter().map(|(path, _)| path);
        for ((number, name), line) in (1..).zip("abc".chars()).zip(run.log.lines()) {
            let verb = if wanted.contains(name) { "compile" } else { "skip" };
            assert!(line.starts_with(&format!("jitd: {verb} {name} ")), "{line}");
            assert!(line.ends_with(&format!("(unit {number})")), "{line}");
            if wanted.contains(name) {
                assert!(dumps.next().unwrap().ends_with(&format!("-0000{number}.jitd")));
            }
        }
        assert_eq!(dumps.next(), None);
        assert_eq!((run.stat("compiles"), run.stat("compile_failures")), (wanted.len() as u64, 0));
        assert_eq!(run.entries() > 0, !wanted.is_empty());
    }
}

#[test]
fn no_inline_keeps_each_unit_to_one_function() {
    let program = "local function add(a, b) return a + b end
        local sum = 0 for i = 1, 500 do sum = add(sum, i) end print(sum)";
    let inlines = |options| {
        let (run, units) = run_and_dump(options, program);
        assert_eq!(run.stdout, "125250\n");
        run.assert_compiled("main chunk");
        units.iter().any(|(_, text)| text.contains("function f1 "))
    };
    assert!(inlines("threshold=40"));
    assert!(!inlines("threshold=40,no=inline"));
}

#[test]
fn no_peel_loops_builds_a_loop_body_once() {
    let program = "local x = 0.5 for i = 1, 500 do x = x / 3 end print(x > 0)";
    let divisions = |options| {
        let (run, units) = run_and_dump(options, program);
        assert_eq!(run.stdout, "true\n");
        run.assert_compiled("main chunk");
        units[0].1.matches("fdiv").count()
    };
    assert_eq!(["threshold=40", "threshold=40,no=peel_loops"].map(divisions), [2, 1]);
}

#[test]
fn no_leaves_the_pass_out() {
    let program = "local t, sum = { 1 }, 0 for _ = 1, 500 do sum = sum + t[1] + t[1] end";
    let size = |options| run(options, &["-e", program]).stat("peak_code_bytes");
    assert!(size("sync,threshold=40") < size("sync,threshold=40,no=simplify"));
}

#[test]
fn code_is_right_with_one_pass_missing_with_one_alone_and_with_none() {
    let without = |is_left_out: &dyn Fn(&str) -> bool| -> String {
        let left_out = optional_passes().filter(|pass| is_left_out(pass));
        left_out.map(|pass| format!(",no={pass}")).collect()
    };
    let subsets: Vec<String> = optional_passes()
        .flat_map(|one| [without(&|pass| pass == one), without(&|pass| pass != one)])
        .chain([without(&|_| true)])
        .collect();
    for (program, case) in [
        ("semantics/calls.lua", "a_method_site_meets_more_classes_and_layouts"),
        ("semantics/control.lua", "a_table_changes_shape_under_a_loop"),
        ("semantics/errors.lua", "a_type_error_names_its_variable_in_an_inlined_frame"),
    ] {
        let interpreted = run("off", &[program, case]);
        for subset in &subsets {
            let run = run(&format!("sync,threshold=40,verify{subset}"), &[program, case]);
            run.assert_prints_as(&interpreted);
            run.assert_compiled(program);
        }
    }
}
