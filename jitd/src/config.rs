//! The daemon's TOML file. `docs/daemon.md` describes each key.

use crate::store::Retention;
use anyhow::{Context, Result, anyhow, ensure};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

pub const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9833);
const DEFAULT_RETENTION: Retention = Retention { bytes: 64 << 20, days: 30 };
const MAX_SITE_SERIES: usize = 1000;
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Default, Deserialize)]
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
    #[serde(deserialize_with = "count")]
    pub top_deopt_sites: usize,
    pub limits: Limits,
    pub store: StoreChoice,
    pub state_dir: Option<PathBuf>,
    store_limit: Option<Size>,
    #[serde(deserialize_with = "days")]
    store_days: Option<NonZeroU16>,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum StoreChoice {
    Off,
    #[default]
    Local,
    /// The local store, shared with other hosts through the server at this URL.
    Fleet(String),
}

impl TryFrom<String> for StoreChoice {
    type Error = String;

    fn try_from(text: String) -> Result<StoreChoice, String> {
        let takes = r#"store takes "local", "off", or a URL like "redis://HOST" or "rediss://:PASSWORD@HOST""#;
        match text.trim() {
            word if word.eq_ignore_ascii_case("off") => Ok(StoreChoice::Off),
            word if word.eq_ignore_ascii_case("local") => Ok(StoreChoice::Local),
            url if redis::Client::open(url).is_ok() => Ok(StoreChoice::Fleet(url.into())),
            _ => Err(takes.into()),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Size(u64);

impl TryFrom<toml::Value> for Size {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Size, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
        bytes
            .filter(|bytes| (1 << 10..=1 << 30).contains(bytes))
            .map(Size)
            .ok_or(r#"it takes a size from "1K" to "1G""#)
    }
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

/// The limits that apply to each user separately.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section that starts with [limits]")]
pub struct Limits {
    #[serde(deserialize_with = "limit")]
    pub connections: NonZeroUsize,
    #[serde(deserialize_with = "limit")]
    pub messages_per_second: NonZeroUsize,
    /// Pairs of a service and a VM that get series of their own.
    #[serde(deserialize_with = "limit")]
    pub services: NonZeroUsize,
    /// Functions, deopt sites and findings that are remembered.
    #[serde(deserialize_with = "limit")]
    pub names: NonZeroUsize,
    #[serde(deserialize_with = "count")]
    pub exited_processes: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        let [connections, messages_per_second, services, names] = [16_384, 50_000, 64, 50_000]
            .map(|limit| NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
        Limits { connections, messages_per_second, services, names, exited_processes: 256 }
    }
}

/// serde's own message would name a type of Rust's.
fn whole_number<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    from: D,
    range: &str,
) -> Result<T, D::Error> {
    let value = toml::Value::deserialize(from)?;
    let remedy = if value.is_str() { ", without quotes" } else { "" };
    value
        .try_into()
        .map_err(|_| D::Error::custom(format!("it takes a whole number {range}{remedy}")))
}

fn count<'a, D: Deserializer<'a>>(from: D) -> Result<usize, D::Error> {
    whole_number(from, "from 0 up")
}

fn limit<'a, D: Deserializer<'a>>(from: D) -> Result<NonZeroUsize, D::Error> {
    whole_number(from, "from 1 up")
}

fn days<'a, D: Deserializer<'a>>(from: D) -> Result<Option<NonZeroU16>, D::Error> {
    whole_number(from, "from 1 to 65535").map(Some)
}

/// The manual's words for serde's.
fn in_plain_words(error: anyhow::Error) -> anyhow::Error {
    let words = [
        ("unknown field", "there is no setting"),
        ("unknown variant", "there is no choice"),
        ("invalid type: ", "it cannot be "),
        ("expected path string", "expected a path in quotes"),
        ("expected socket address", "expected an address in quotes, like \"127.0.0.1:9833\""),
        (
            "invalid socket address syntax",
            "it takes an IP address and a port, like \"127.0.0.1:9833\"",
        ),
        ("wanted string or table", "it takes a word in quotes"),
    ];
    anyhow!(words.iter().fold(error.to_string(), |text, (theirs, ours)| text.replace(theirs, ours)))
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

/// A TOML error quotes the offending line and value. This removes both if they may hold a password,
/// as the URL of a server can.
fn without_passwords(error: toml::de::Error) -> anyhow::Error {
    let (text, lower_case) = (error.to_string(), error.to_string().to_lowercase());
    let quoted = |line: &&str| line.contains(" | ");
    if !lower_case
        .lines()
        .filter(quoted)
        .any(|line| ["@", "pass", "redis"].iter().any(|it| line.contains(it)))
    {
        return error.into();
    }
    let message =
        match error.message().split_once("string \"").zip(error.message().rsplit_once('"')) {
            Some(((before, _), (_, after))) => format!("{before}a string{after}"),
            None => error.message().into(),
        };
    anyhow!("{}: {message}", text.lines().next().unwrap_or_default())
}

impl Config {
    pub fn retention(&self) -> Retention {
        Retention {
            bytes: self.store_limit.map_or(DEFAULT_RETENTION.bytes, |Size(bytes)| bytes),
            days: self.store_days.map_or(DEFAULT_RETENTION.days, |days| days.get().into()),
        }
    }

    /// Copies from the running config the settings that only a restart can change, and returns
    /// whether any of them differed.
    pub fn keep_fixed_settings(&mut self, old: &Config) -> bool {
        let fixed = |it: &Config| {
            (
                it.socket.clone(),
                it.listen,
                it.log_format,
                it.store.clone(),
                it.state_dir.clone(),
                it.retention(),
            )
        };
        let differs = fixed(self) != fixed(old);
        let Config { token, log_level, top_deopt_sites, limits, .. } = self.clone();
        *self = Config { token, log_level, top_deopt_sites, limits, ..old.clone() };
        differs
    }

    pub fn load(path: Option<&Path>) -> Result<Config> {
        let Some(path) = path else { return Ok(Config::default()) };
        Config::read(path).with_context(|| format!("cannot use the config {}", path.display()))
    }

    fn read(path: &Path) -> Result<Config> {
        let mut config: Config =
            toml::from_str(&read_text(path)?).map_err(without_passwords).map_err(in_plain_words)?;
        ensure!(
            !config.state_dir.as_ref().is_some_and(|it| it.starts_with("~")),
            "state_dir takes the folder's whole path, and no `~`"
        );
        config.state_dir = config.state_dir.map(|folder| path.with_file_name("").join(folder));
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
