//! A `jitd serve` on a folder's socket and a free loopback port.

use super::metrics::Metrics;
use super::{Folder, JITD, PATIENCE, Running, Signal, eventually, wait_for, wait_for_line};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use tempfile::NamedTempFile;

pub struct Daemon {
    pub process: Running,
    pub address: String,
    log: NamedTempFile,
}

pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Daemon {
    pub fn command(folder: &Folder, config: impl AsRef<[u8]>) -> Command {
        let mut command = folder.command(JITD);
        command.args(["serve", "--listen", "127.0.0.1:0", "--socket"]).arg(folder.socket());
        command.arg("--state-dir").arg(folder.path("state"));
        command.arg("--config").arg(folder.write("jitd.toml", config));
        command
    }

    pub fn start(folder: &Folder, config: &str) -> Daemon {
        Daemon::spawn(&mut Daemon::command(folder, config))
    }

    pub fn spawn(command: &mut Command) -> Daemon {
        let log = NamedTempFile::new().unwrap();
        let process = Running::start(command.stderr(log.reopen().unwrap()));
        let mut daemon = Daemon { process, address: String::new(), log };
        let line = daemon.wait_for_log(&["serving"]);
        let mut words = line.split([' ', '=', '"', '\n']);
        daemon.address = words.find(|word| word.starts_with("127.0.0.1:")).unwrap().into();
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &[&str]) -> String {
        wait_for_line(|| self.log(), words)
    }

    /// Returns once the daemon has taken the config or refused it.
    pub fn reload(&self, folder: &Folder, config: &str) {
        let answers = || self.log().matches(" config").count();
        let before = answers();
        folder.write("jitd.toml", config);
        self.process.signal(Signal::HUP);
        eventually("the daemon logs the reload", || answers() > before);
    }

    /// `start` is a method and a path, and each of `headers` ends its own line.
    pub fn request(&self, start: &str, headers: &str) -> Response {
        let (mut stream, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!("{start} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, head: head.to_lowercase(), body: body.into() }
    }

    pub fn status_with_token(&self, token: &str) -> u16 {
        self.request("GET /metrics", &format!("Authorization: Bearer {token}\r\n")).status
    }

    pub fn metrics(&self) -> Metrics {
        let response = self.request("GET /metrics", "");
        assert_eq!(response.status, 200);
        Metrics::parse(&response.body)
    }

    /// Waits until a metric's series add up to `wanted`, and returns that scrape.
    #[track_caller]
    pub fn wait_for_total(&self, name: &str, wanted: u64) -> Metrics {
        wait_for(|| {
            let metrics = self.metrics();
            match metrics.total(name) {
                total if total == wanted => Ok(metrics),
                total => Err(format!("{name} is {total}, not {wanted}. Log:\n{}", self.log())),
            }
        })
    }
}
