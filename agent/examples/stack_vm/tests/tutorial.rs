//! What the tutorial says of this example is true.

use std::fs;
use std::path::{Path, PathBuf};

fn at(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn sources(folder: &str) -> String {
    let paths = fs::read_dir(at(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn trimmed(code: &str) -> String {
    code.lines().map(|line| format!("{}\n", line.trim())).collect()
}

#[test]
fn the_jit_has_at_most_300_lines_and_one_unsafe_block() {
    let jit = sources("examples/stack_vm/jit");
    assert!((200..=300).contains(&jit.lines().count()), "{}", jit.lines().count());
    assert_eq!(jit.matches("unsafe {").count(), 1);
}

#[test]
fn each_excerpt_is_code_of_the_example() {
    let code = trimmed(&(sources("examples/stack_vm") + &sources("examples/stack_vm/jit")));
    let tutorial = fs::read_to_string(at("../docs/tutorial.md")).unwrap();
    let excerpts: Vec<_> =
        tutorial.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let tests = trimmed(&sources("examples/stack_vm/tests"));
    assert!(excerpts.len() > 6);
    for part in
        excerpts.iter().flat_map(|excerpt| excerpt.split("// …\n")).map(|it| trimmed(it.trim()))
    {
        assert!(code.contains(&part) || tests.contains(&part), "not in the example:\n{part}");
    }
}
