//! A private `jitd serve` to measure against.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, io, thread};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A child that ends with this value.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Daemon {
    process: Running,
    folder: TempDir,
    address: String,
}

/// Whether a daemon keeps profiles, which make each run of a program differ from the last.
#[derive(Debug)]
pub enum Store {
    Off,
    Local,
}

impl Daemon {
    /// Runs the `jitd` that lies beside the program `neighbour`.
    pub fn start(neighbour: &Path, store: Store) -> Result<Daemon> {
        let (program, folder) = (neighbour.with_file_name("jitd"), tempfile::tempdir()?);
        let config = folder.path().join("jitd.toml");
        let settings = "socket = 'agent.sock'\nlisten = '127.0.0.1:0'\nstate_dir = 'state'\nlog_format = 'json'";
        fs::write(&config, format!("{settings}\ntop_deopt_sites = 100\nstore = '{store:?}'\n"))?;
        let child = Command::new(&program)
            .arg("serve")
            .arg("--config")
            .arg(config)
            .stderr(Stdio::piped())
            .spawn();
        let mut process =
            Running(child.with_context(|| {
                format!("cannot start {program:?}; run `cargo build --release`")
            })?);
        let mut log = BufReader::new(process.0.stderr.take().context("the daemon has no log")?);
        let address = log.by_ref().lines().map_while(Result::ok).find_map(|line| {
            eprintln!("{line}");
            Some(serde_json::from_str::<serde_json::Value>(&line).ok()?["listen"].as_str()?.into())
        });
        let address = address.context("the daemon did not start")?;
        thread::spawn(move || io::copy(&mut log, &mut io::stderr()));
        Ok(Daemon { process, folder, address })
    }

    /// The `JITD` options that attach a process.
    pub fn option(&self) -> String {
        format!("code-cache=off,socket={}", self.folder.path().join("agent.sock").display())
    }

    /// Likewise, as a service that has a code cache of its own.
    pub fn options_of_service(&self, name: &str) -> String {
        let cache = self.folder.path().join(format!("code-{name}"));
        format!("{},service={name},code-cache={}", self.option(), cache.display())
    }

    pub fn scrape(&self) -> Result<String> {
        let (mut stream, mut response) = (TcpStream::connect(&self.address)?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut response)?;
        Ok(response.split_once("\r\n\r\n").context("the daemon's response has no body")?.1.into())
    }

    pub fn peak_memory_kib(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id()))?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak.context("the kernel does not tell the daemon's peak memory")
    }
}

/// The sum of a metric over its series.
pub fn total(metrics: &str, name: &str) -> f64 {
    let series = metrics
        .lines()
        .filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with('{')));
    series.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
}
