//! Starts the checked Lua, and collects what it reports.

use std::fs;
use std::process::{Command, ExitStatus};
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/heap");
/// The programs that test `jitd-lua`, and their `harness.lua`.
pub const JIT_FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/jit");

/// Each allocation is slow here, and a low threshold needs few iterations.
const SHORT_LOOPS: &str = "require 'harness'.HOT = 50";
/// Only a hang takes so many seconds.
const PATIENCE: &str = "120";

pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub log: String,
    stats: serde_json::Value,
    title: String,
}

impl Run {
    /// `collect` and `options` are the values of `JITD_COLLECT` and `JITD`.
    pub fn new(collect: &str, options: &str, arguments: &[&str]) -> Run {
        let reports = TempDir::new().unwrap();
        let [log, stats] = ["log", "stats"].map(|name| reports.path().join(name));
        let output = Command::new("timeout")
            .args([PATIENCE, env!("CARGO_BIN_EXE_jitd-lua-checked"), "-e", SHORT_LOOPS])
            .args(arguments)
            .current_dir(FIXTURES)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("LUA_PATH", format!("{JIT_FIXTURES}/?.lua"))
            .env("JITD_COLLECT", collect)
            .env(
                "JITD",
                format!("log-repeats,log={},stats={},{options}", log.display(), stats.display()),
            )
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let read = |path| text(&fs::read(path).unwrap_or_default());
        Run {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            log: read(log),
            stats: serde_json::from_str(&read(stats)).unwrap_or_default(),
            title: format!("JITD_COLLECT={collect} JITD={options} {}", arguments.join(" ")),
        }
    }

    #[track_caller]
    pub fn check(&self, holds: bool, complaint: &str) {
        assert!(holds, "{complaint}\n{}\n{}\n{}", self.title, self.status, self.stderr);
    }

    #[track_caller]
    pub fn succeeded(self) -> Run {
        self.check(self.status.success() && self.stderr.is_empty(), "the program failed");
        self.check(!self.stdout.is_empty(), "the program printed nothing");
        self
    }

    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        self.stats[name].as_u64().unwrap_or_else(|| panic!("{}: no stat {name}", self.title))
    }

    #[track_caller]
    pub fn assert_ran_compiled_code(&self) {
        let is_own = |line: &str| line.starts_with("jitd: compile ") && !line.contains("harness");
        self.check(self.stat("compile_failures") == 0, "a compile failed");
        self.check(self.log.lines().any(is_own), "nothing of the program was compiled");
        self.check(self.stat("call_entries") + self.stat("osr_entries") > 0, "nothing was entered");
    }
}
