//! Builds `native.c`, the C module that some test programs require.

use crate::harness::FIXTURES;
use std::process::Command;
use tempfile::TempDir;

const HEADERS: &str = concat!(env!("OUT_DIR"), "/lua");

pub struct Native {
    /// The argument that lets `jitd-lua` find the module.
    pub argument: String,
    _folder: TempDir,
}

impl Native {
    pub fn build() -> Native {
        let folder = TempDir::new().unwrap();
        let library = folder.path().join("native.so");
        // The module's allocator is still in use while a state that has unloaded it closes.
        let flags = ["-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", "-I", HEADERS];
        let mut cc = Command::new("cc");
        cc.args(flags).args(["native.c", "-o"]).arg(&library).current_dir(FIXTURES);
        assert!(cc.status().unwrap().success(), "{cc:?}");
        Native { argument: format!("-epackage.cpath = [[{}]]", library.display()), _folder: folder }
    }
}
