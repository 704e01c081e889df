//! Runs the daemon, `jitd-lua` and outside tools.

use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

pub const JITD: &str = env!("CARGO_BIN_EXE_jitd");
/// A free port, which the server then logs.
pub const ANY_PORT: &str = "127.0.0.1:0";
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Tries until `attempt` succeeds. Its error says what is still missing.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(missing) => assert!(started.elapsed() < PATIENCE, "gave up waiting: {missing}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Returns all that the command prints.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {}\n{printed}", output.status);
    printed
}

/// Returns the body, or the whole response if that is no success.
pub fn get(address: &str, path: &str) -> Result<String, String> {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.into()),
        _ => Err(response),
    }
}

/// A child that a failing test does not leave behind.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Running {
        Running(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    process: Running,
    log: NamedTempFile,
}

impl Server {
    pub fn start(command: &mut Command) -> Server {
        let log = NamedTempFile::new().unwrap();
        let stderr = File::options().append(true).open(&log).unwrap();
        Server { process: Running::start(command.stdin(Stdio::null()).stderr(stderr)), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a whole line of the log that has `text` in it.
    pub fn line_with(&mut self, text: &str) -> String {
        eventually(|| {
            let (ended, log) = (self.process.0.try_wait().unwrap(), self.log());
            assert!(ended.is_none(), "the server ended with {ended:?}:\n{log}");
            let mut lines = log.split_inclusive('\n');
            let line = lines.find(|line| line.contains(text) && line.ends_with('\n'));
            line.map(String::from).ok_or_else(|| format!("no {text:?} in\n{log}"))
        })
    }

    /// The address that it was given for [`ANY_PORT`], from the line that has `text` in it.
    pub fn address_in(&mut self, text: &str) -> String {
        let line = self.line_with(text);
        let (_, rest) = line.split_once("127.0.0.1:").expect(&line);
        format!("127.0.0.1:{}", rest.chars().take_while(char::is_ascii_digit).collect::<String>())
    }
}

/// `jitd-lua`, running `rounds.lua`.
pub struct Lua {
    process: Running,
    stats: NamedTempFile,
}

pub fn jitd_lua() -> PathBuf {
    let path = Path::new(JITD).with_file_name("jitd-lua");
    assert!(path.exists(), "{} is not built; run `make test`", path.display());
    path
}

impl Lua {
    pub fn start(socket: &Path, options: &str) -> Lua {
        let stats = NamedTempFile::new().unwrap();
        let options =
            format!("socket={},stats={},{options}", socket.display(), stats.path().display());
        let mut command = Command::new(jitd_lua());
        command.arg(repository().join("jitd/tests/operations/rounds.lua")).env("JITD", options);
        Lua { process: Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped())), stats }
    }

    pub fn do_round(&mut self) {
        let (child, mut answer) = (&mut self.process.0, String::new());
        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        assert_eq!(answer, "done\n");
    }

    /// Returns the process's own stats.
    pub fn finish(mut self) -> Value {
        drop(self.process.0.stdin.take());
        assert!(self.process.0.wait().unwrap().success());
        serde_json::from_slice(&fs::read(&self.stats).unwrap()).unwrap()
    }
}
