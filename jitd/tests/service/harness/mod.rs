//! Processes that end with their test, and waits that poll.

mod daemon;
mod lua;
mod metrics;
mod peer;
mod sandbox;
mod terminal;

pub use daemon::Daemon;
pub use lua::{Lua, lua_binary};
pub use metrics::Metrics;
pub use peer::{FakeAgent, Peer, attach, encoded, frame, function, memfd, site};
pub use rustix::process::Signal;
pub use sandbox::*;
pub use terminal::Terminal;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub const JITD: &str = env!("CARGO_BIN_EXE_jitd");
pub const PHASES: &str = include_str!("phases.lua");
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `probe` gives a value. Its last error says what was seen instead.
#[track_caller]
pub fn wait_for<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(why) => assert!(started.elapsed() < PATIENCE, "gave up waiting: {why}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(|| if holds() { Ok(()) } else { Err(what.into()) });
}

/// Waits for a whole line that has each of `words`.
#[track_caller]
pub fn wait_for_line(read: impl Fn() -> String, words: &[&str]) -> String {
    wait_for(|| {
        let text = read();
        let found = text
            .split_inclusive('\n')
            .find(|line| line.ends_with('\n') && words.iter().all(|word| line.contains(word)));
        found.map(String::from).ok_or_else(|| format!("no line has {words:?} in:\n{text}"))
    })
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

/// A test's own folder, which other users can enter.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Folder {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        Folder(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.path("agent.sock")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// A command that takes no daemon, options or service manager from whoever runs the tests.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("XDG_STATE_HOME", self.path("home-state"));
        command.current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs `jitd` with this folder's socket.
    pub fn jitd(&self, arguments: &[&str]) -> Finished {
        finish(self.command(JITD).args(arguments).arg("--socket").arg(self.socket()))
    }
}

/// A child that is killed if its test ends first.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Running {
        Running(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    /// Sends SIGSTOP, and waits until it has taken effect.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        let status = format!("/proc/{}/status", self.0.id());
        wait_for_line(|| fs::read_to_string(&status).unwrap(), &["State:", "stopped"]);
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for(|| self.0.try_wait().unwrap().ok_or("the process has not ended".into()))
    }

    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let status = Running::start(command).wait();
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    });
    Finished { status, stdout, stderr }
}

impl Finished {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn assert_fails_with(&self, words: &[&str]) {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{self:#?}");
        assert_has(&self.stderr, words);
    }
}

/// One field of each object in an array.
pub fn column(rows: &serde_json::Value, field: &str) -> Vec<serde_json::Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
