//! The daemon's TOML file. `docs/daemon.md` describes each key.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9833);
const MAX_SITE_SERIES: usize = 1000;
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub socket: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    token_file: Option<PathBuf>,
    #[serde(skip)]
    pub token: Option<String>,
    pub log_level: LogLevel,
    pub log_format: LogFormat,
    /// How many deopt sites get a series of their own.
    pub top_deopt_sites: usize,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Each is for one user.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub connections: NonZeroUsize,
    pub messages_per_second: NonZeroUsize,
    /// Pairs of a service and a VM that get series of their own.
    pub services: NonZeroUsize,
    /// Functions and sites that are remembered.
    pub names: NonZeroUsize,
    pub exited_processes: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        let [connections, messages_per_second, services, names] = [4096, 50_000, 64, 50_000]
            .map(|limit| NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
        Limits { connections, messages_per_second, services, names, exited_processes: 256 }
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "it is larger than {} KiB", MAX_FILE_BYTES >> 10);
    Ok(text)
}

fn read_token(path: &Path) -> Result<String> {
    let token = read_text(path)?.trim_start_matches('\u{feff}').trim().to_string();
    ensure!(!token.is_empty(), "it is empty");
    ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "a token is one word of ASCII");
    Ok(token)
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Config> {
        let Some(path) = path else { return Ok(Config::default()) };
        Config::read(path).with_context(|| format!("cannot use the config {}", path.display()))
    }

    fn read(path: &Path) -> Result<Config> {
        let mut config: Config = toml::from_str(&read_text(path)?)?;
        ensure!(
            config.top_deopt_sites <= MAX_SITE_SERIES,
            "top_deopt_sites can be at most {MAX_SITE_SERIES}"
        );
        if let Some(socket) = &mut config.socket {
            ensure!(socket.file_name().is_some(), "socket must name a file");
            *socket = path.with_file_name("").join(&*socket);
            rustix::net::SocketAddrUnix::new(&*socket)
                .context("a socket's path can be at most 108 bytes")?;
        }
        if let Some(file) =
            config.token_file.as_ref().map(|file| path.with_file_name("").join(file))
        {
            config.token =
                Some(read_token(&file).with_context(|| format!("token_file {}", file.display()))?);
        }
        Ok(config)
    }
}
