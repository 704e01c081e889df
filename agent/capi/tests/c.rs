//! C programs that use all of the header work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const EXAMPLE: [&str; 3] =
    ["examples/fiber_vm/jit.c", "examples/fiber_vm/main.c", "examples/fiber_vm/vm.c"];
const REGISTER_VM: &str = "tests/c/register_vm.c";
/// Each checks itself.
const PROGRAMS: [&str; 6] = [
    "tests/c/building.c",
    "tests/c/driving.c",
    "tests/c/external.c",
    "tests/c/mistakes.c",
    "tests/c/objects.c",
    "tests/c/values.c",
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
    fn linking(library: &str, sources: &[&str]) -> Program {
        let (folder, built) = (TempDir::new().unwrap(), env::current_exe().unwrap());
        let soname = folder.path().join("libjitd.so.0");
        std::os::unix::fs::symlink(built.with_file_name("libjitd.so"), soname).unwrap();
        let flags = "-std=c11 -O2 -Wall -Wextra -Wno-unused-parameter -Wpedantic -Werror";
        let mut cc = Command::new("cc");
        cc.args(flags.split(' '))
            .arg("-I")
            .arg(at("include"))
            .args(sources.iter().map(|it| at(it)));
        cc.arg(built.with_file_name(library)).args(["-lm", "-Wl,-S,-rpath,$ORIGIN"]);
        stdout_of(cc.current_dir(&folder));
        Program(folder)
    }

    fn run(&self, options: &str, arguments: &[&str]) -> String {
        let mut program = Command::new(self.0.path().join("a.out"));
        stdout_of(program.current_dir(&self.0).env("JITD", options).args(arguments))
    }
}

#[test]
fn the_programs_call_each_function_of_the_header() {
    let read = |path| fs::read_to_string(at(path)).unwrap();
    let sources = PROGRAMS.into_iter().chain(EXAMPLE).chain([REGISTER_VM, "tests/c/rig.h"]);
    let (header, code) = (read("include/jitd.h"), String::from_iter(sources.map(read)));
    let declared = header.split_inclusive('(').filter_map(|it| it.rsplit([' ', '*', '\n']).next());
    let functions: Vec<_> = declared.filter(|it| it.starts_with("jitd_")).collect();
    let unused: Vec<_> = functions.iter().filter(|it| !code.contains(*it)).collect();
    assert!(functions.len() > 100 && unused.is_empty(), "{unused:?}");
}

#[test]
fn the_example_is_compiled_with_either_library() {
    // 5,000 times 13; the squares below 2,000 and the numbers above; twice 1 to 5,000; 625 times 54; and 1 to 5,000.
    let sums = "calls 65000\nobjects 2675165500\nclosures 25005000\nfibers 33750\ndepth 12502500\n";
    let shared = Program::linking("libjitd.so", &EXAMPLE);
    let interpreted = "compiles 0\ncall_entries 0\nosr_entries 0\ndeopts 0\n";
    assert_eq!(shared.run("off", &["5000"]), format!("{sums}{interpreted}"));
    let compiled = Program::linking("libjitd.a", &EXAMPLE).run("sync,socket=none", &["5000"]);
    assert!(compiled.starts_with(sums) && !compiled.contains(" 0\n"), "{compiled}");

    // The recursion is deeper than the native stack has room for.
    let deep = shared.run("sync,socket=none,threshold=4000,log=log", &["600000"]);
    assert!(deep.contains("depth 180000300000\n"), "{deep}");
    let log = fs::read_to_string(shared.0.path().join("log")).unwrap();
    assert!(log.contains("deopt depth main.c:0: stack"), "{log}");
}

#[test]
fn a_register_vm_that_raises_by_longjmp_is_compiled() {
    let program = Program::linking("libjitd.so", &[REGISTER_VM]);
    // The mean of 0..10001, times the three scales.
    let compiled = program.run("sync,socket=none", &["10001"]);
    assert!(compiled.starts_with("37500.00\n") && !compiled.contains(" 0\n"), "{compiled}");
    assert!(program.run("sync,threshold=1,socket=none", &["0"]).starts_with("division by zero"));
}

#[test]
fn each_part_of_the_abi_works() {
    for source in PROGRAMS {
        Program::linking("libjitd.so", &[source]).run("", &[]);
    }
}

#[test]
fn a_handle_of_another_sort_does_not_compile() {
    let compiles = |language: &str, handle: &str| {
        let folder = TempDir::new().unwrap();
        let source =
            format!("#include <jitd.h>\nvoid f(JitdBuilder b) {{ jitd_ret(b, {handle}); }}");
        fs::write(folder.path().join("source"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-x", language, "source", "-I"]).arg(at("include"));
        cc.current_dir(&folder).output().unwrap().status.success()
    };
    assert!(compiles("c", "jitd_int(b, 0)") && compiles("c++", "jitd_int(b, 0)"));
    assert!(!compiles("c", "jitd_label(b)") && !compiles("c", "jitd_symbol(b, 8, NULL)"));
}
