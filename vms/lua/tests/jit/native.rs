//! Builds `native.c`, the C module that some test programs require.

use crate::harness::FIXTURES;
use std::process::Command;
use std::sync::LazyLock;

const HEADERS: &str = concat!(env!("OUT_DIR"), "/lua");
const LIBRARY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/native.so");

/// An argument for `jitd-lua` that lets `require` find the module.
pub static FIND_NATIVE: LazyLock<String> = LazyLock::new(|| {
    // The module's allocator is still in use while a state that has unloaded it closes.
    let flags = ["-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", "-I", HEADERS];
    // Another run of the tests may have the library loaded, so it is replaced whole.
    let draft = format!("{LIBRARY}.{}", std::process::id());
    let mut cc = Command::new("cc");
    cc.args(flags).args(["native.c", "-o", &draft]).current_dir(FIXTURES);
    assert!(cc.status().unwrap().success(), "{cc:?}");
    std::fs::rename(draft, LIBRARY).unwrap();
    format!("-epackage.cpath = [[{LIBRARY}]]")
});
