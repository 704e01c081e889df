//! A temporary directory with three mock VMs and a suite of two programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::RwLock;

use serde_json::Value;
use tempfile::TempDir;

/// A process forked while another test writes a script would hold it open, making it "busy".
static SCRIPTS: RwLock<()> = RwLock::new(());

pub struct Mock(TempDir);

pub struct Reply {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Mock {
    pub fn new() -> Self {
        let mock = Self(TempDir::new().unwrap());
        mock.write("suite/alpha.lua", "");
        mock.write("suite/beta.lua", "");
        mock.write("suite/notes.txt", "");
        mock.all_vms("echo 42");
        mock
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The script logs its name, `JITD` and arguments, and then runs `body`.
    pub fn vm(&self, name: &str, body: &str) {
        let _writing = SCRIPTS.write().unwrap();
        let log = format!(r#"echo "{name}${{JITD+=$JITD}} $*" >> "$MOCK_LOG""#);
        self.write(name, &format!("#!/bin/sh\n{log}\n{body}\n"));
        fs::set_permissions(self.0.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn all_vms(&self, body: &str) {
        for name in ["lua", "luajit", "jitd-lua"] {
            self.vm(name, body);
        }
    }

    /// A Python VM that passes the proof of what it is. Its standard library is in `/lib/NAME`,
    /// and it says that any script has the benchmarks one, two and three.
    pub fn python(&self, name: &str, body: &str) {
        let library = format!(r#"[ "$1" = -c ] && echo /lib/{name} && exit"#);
        let list = r#"[ "$2" = --list ] && printf 'one\ntwo\nthree\n' && exit"#;
        self.vm(name, &format!("{library}\n{list}\n{body}"));
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.0.path().join(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn log(&self) -> Vec<String> {
        self.read("log").lines().map(|line| line.trim_end().into()).collect()
    }

    pub fn lines_with(&self, text: &str) -> Vec<String> {
        self.log().into_iter().filter(|line| line.contains(text)).collect()
    }

    pub fn bench(&self, args: &str) -> Reply {
        self.bench_with_env(args, &[])
    }

    pub fn bench_with_env(&self, args: &str, variables: &[(&str, &str)]) -> Reply {
        self.run(&format!("{args} --lua ./lua --luajit ./luajit --jitd-lua ./jitd-lua"), variables)
    }

    /// Passes `args` and no others.
    pub fn run(&self, args: &str, variables: &[(&str, &str)]) -> Reply {
        let _running = SCRIPTS.read().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_jitd-bench"))
            .args(args.split(' '))
            .current_dir(self.0.path())
            .env("MOCK_LOG", self.0.path().join("log"))
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        Reply {
            success: output.status.success(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn passes(self) -> Self {
        assert!(self.success, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails_with(self, message: &str) -> Self {
        assert!(!self.success && self.stderr.contains(message), "{}", self.stderr);
        self
    }

    /// The cells after the label, in the first row of a table that has this label.
    #[track_caller]
    pub fn row(&self, label: &str) -> Vec<&str> {
        let line = self.stdout.lines().find(|line| line.starts_with(&format!("| {label} ")));
        line.expect(&self.stdout).split_terminator('|').skip(2).map(str::trim).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
