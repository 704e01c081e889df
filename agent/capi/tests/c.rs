//! The header is what cbindgen makes, and C programs that use all of it work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const PROGRAMS: [&str; 5] = [
    "examples/register_vm.c",
    "tests/c/building.c",
    "tests/c/driving.c",
    "tests/c/mistakes.c",
    "tests/c/objects.c",
];

fn at(path: &str) -> PathBuf {
    Path::new(CRATE).join(path)
}

#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

struct Program(TempDir);

impl Program {
    fn linking(library: &str, source: &str) -> Program {
        let (folder, built) = (TempDir::new().unwrap(), env::current_exe().unwrap());
        let soname = folder.path().join("libjitd.so.0");
        std::os::unix::fs::symlink(built.with_file_name("libjitd.so"), soname).unwrap();
        let flags = "-std=c11 -O2 -Wall -Wextra -Wno-unused-parameter -Wpedantic -Werror";
        let mut cc = Command::new("cc");
        cc.args(flags.split(' ')).arg("-I").arg(at("include")).arg(at(source));
        cc.arg(built.with_file_name(library)).args(["-lm", "-Wl,-S,-rpath,$ORIGIN"]);
        stdout_of(cc.current_dir(&folder));
        Program(folder)
    }

    fn run(&self, options: &str, arguments: &[&str]) -> String {
        let mut program = Command::new(self.0.path().join("a.out"));
        stdout_of(program.current_dir(&self.0).env("JITD", options).args(arguments))
    }
}

/// `UPDATE_EXPECT=1` writes it.
#[test]
fn the_header_is_what_cbindgen_makes() {
    let config = cbindgen::Config::from_file(at("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(at("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    expect_test::expect_file![at("include/jitd.h")].assert_eq(&String::from_utf8(header).unwrap());
}

#[test]
fn the_programs_call_each_function_of_the_header() {
    let read = |path| fs::read_to_string(at(path)).unwrap();
    let (header, code) =
        (read("include/jitd.h"), PROGRAMS.map(read).concat() + &read("tests/c/rig.h"));
    let declared = header.split_inclusive('(').filter_map(|it| it.rsplit([' ', '*', '\n']).next());
    let functions: Vec<_> = declared.filter(|it| it.starts_with("jitd_")).collect();
    let unused: Vec<_> = functions.iter().filter(|it| !code.contains(*it)).collect();
    assert!(functions.len() > 100 && unused.is_empty(), "{unused:?}");
}

#[test]
fn the_example_is_compiled_with_either_library() {
    for library in ["libjitd.so", "libjitd.a"] {
        let program = Program::linking(library, PROGRAMS[0]);
        // The mean of 0..10001, times the three scales.
        let sum = "37500.00\n";
        let interpreted = "compiles 0\nosr_entries 0\ndeopts 0\ninvalidations 0\n";
        assert_eq!(program.run("off", &["10001"]), format!("{sum}{interpreted}"));
        let compiled = program.run("sync,socket=none", &["10001"]);
        assert!(compiled.starts_with(sum) && !compiled.contains(" 0\n"), "{compiled}");
        assert!(
            program.run("sync,threshold=1,socket=none", &["0"]).starts_with("division by zero")
        );
    }
}

#[test]
fn each_part_of_the_abi_works() {
    for source in &PROGRAMS[1..] {
        Program::linking("libjitd.so", source).run("", &[]);
    }
}
