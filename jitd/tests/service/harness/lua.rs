//! A `jitd-lua` that runs `workload.lua`, one expression at a time.

use super::{Folder, JITD, Running, wait_for};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub fn lua_binary() -> PathBuf {
    let path = Path::new(JITD).with_file_name("jitd-lua");
    assert!(path.exists(), "{} is not built; use `cargo test --workspace`", path.display());
    path
}

pub struct Lua {
    pub process: Running,
    answers: usize,
    outputs: Folder,
}

impl Lua {
    pub const WORKLOAD: &str = include_str!("workload.lua");
    /// Options under which the workload compiles and deopts the same way in each run.
    pub const OPTIONS: &str = "sync,threshold=20";

    pub fn start(folder: &Folder, service: &str) -> Lua {
        Lua::spawn(folder.command(lua_binary()), folder, service)
    }

    pub fn spawn(mut command: Command, folder: &Folder, service: &str) -> Lua {
        let outputs = Folder::new();
        let [socket, stats] = [folder.socket(), outputs.path("stats")];
        let [socket, stats] = [socket.display(), stats.display()];
        let options = format!("{},socket={socket},stats={stats},service={service}", Lua::OPTIONS);
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| fs::File::create(outputs.path(name)).unwrap());
        command.env("JITD", options).arg(format!("-e{}", Lua::WORKLOAD));
        let process = Running::start(command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr));
        let mut lua = Lua { process, answers: 0, outputs };
        assert_eq!(lua.evaluate("'started'"), "started");
        lua
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.outputs.path("stderr")).unwrap()
    }

    pub fn begin(&mut self, expression: &str) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{expression}").unwrap();
    }

    #[track_caller]
    pub fn answer(&mut self) -> String {
        self.answers += 1;
        wait_for(|| {
            let text = fs::read_to_string(self.outputs.path("stdout")).unwrap();
            let line = text.split_inclusive('\n').nth(self.answers - 1);
            let line = line.and_then(|line| line.strip_suffix('\n')).map(String::from);
            line.ok_or_else(|| format!("the program has not answered. {}", self.stderr()))
        })
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> String {
        self.begin(expression);
        self.answer()
    }

    /// Makes a type guard fail at `sum.lua:3`.
    #[track_caller]
    pub fn deopt(&mut self) {
        assert_eq!(self.evaluate("deopt()"), "5050.5");
    }

    /// Lets the program end, and returns a reader of its own stats.
    #[track_caller]
    pub fn exit(mut self) -> impl Fn(&str) -> u64 {
        drop(self.process.0.stdin.take());
        assert!(self.process.wait().success(), "{}", self.stderr());
        let stats = fs::read(self.outputs.path("stats")).unwrap();
        let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
        move |name| stats[name].as_u64().unwrap()
    }
}
