//! The options, and the `JITD` variable that sets them.

use jitd_compiler::Skipped;
use jitd_proto::MAX_NAME;
use jitd_proto::code::MAX_FREQUENCY;
use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// Where a report goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// Standard error.
    Stderr,
    /// `%p` in the name stands for the process ID.
    File(PathBuf),
}

/// What `JITD` sets, and what a host says of itself. The manual's `options.md` describes each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Interpret only.
    pub off: bool,
    /// Calls or loop iterations before a compile, profiling included. At least one is profiled.
    pub threshold: NonZeroU32,
    /// Compile on the VM's thread, so that runs repeat.
    pub sync: bool,
    /// The size of the compile pool.
    pub threads: NonZeroU32,
    /// The most bytes of compiled code and its tables, in all VMs of the agent.
    pub code_limit: usize,
    /// Where [`crate::Agent::report`] writes the counters.
    pub stats: Option<Destination>,
    /// Count how often compiled code takes each general case, for [`crate::Agent::report`].
    pub general_cases: bool,
    /// Where a line goes for each [`crate::Event`].
    pub log: Option<Destination>,
    /// Write each line of the log, however often it comes.
    pub log_repeats: bool,
    /// Count nothing for advice, even with a daemon or `stats`.
    pub no_advice: bool,
    /// Name code in `/tmp/perf-PID.map`.
    pub perf_map: bool,
    /// The folder for `jit-PID.dump`.
    pub jitdump: Option<PathBuf>,
    /// Tell gdb of code.
    pub gdb: bool,
    /// The folder for `PID.code`, which `jitd run --profile` reads.
    pub code_maps: Option<PathBuf>,
    /// Add so many samples of stacks to that file, for each second of CPU time.
    pub sample: Option<NonZeroU32>,
    /// The folder in which each unit is written as text.
    pub dump: Option<PathBuf>,
    /// Where to look for a daemon, in order. By default there is none; see [`Options::from_environment`].
    pub sockets: Vec<PathBuf>,
    /// The `service` label of the metrics. By default it is [`Options::program`].
    pub service: Option<String>,
    /// The `release` label of the metrics of cost.
    pub release: Option<String>,
    /// A file of saved profiles to start from, in place of the daemon's.
    pub profile: Option<PathBuf>,
    /// Where to write the profiles at exit.
    pub save_profile: Option<PathBuf>,
    /// Start from no saved profile, and give the daemon none.
    pub cold: bool,
    /// The folder that keeps compiled code for warm starts. By default there is none; see [`Options::from_environment`].
    pub code_cache: Option<PathBuf>,
    /// The `vm` label, which the host sets.
    pub vm: String,
    /// The script, module or application that the VM runs, which the host sets. Without it, the service is named
    /// after the executable.
    pub program: Option<String>,
    /// Parts of paths that mark a guest's file as a library's, which the host sets. Advice on those comes last.
    pub libraries: Vec<String>,
    /// The symbols of the interpreter's own functions, which the host sets for `jitd profile`.
    pub interpreter: Vec<String>,
    /// The VM itself may add to the perf map, so that is never emptied. The host sets this.
    pub shares_perf_map: bool,
    /// The agent cannot tell when the VM runs compiled code, as with a JIT of the VM's own, and so reports no CPU time.
    pub is_unmetered: bool,
    /// Check the unit after each pass.
    pub verify: bool,
    /// Force an exit at every so many instructions with guards.
    pub deopt_every: Option<NonZeroU32>,
    /// Force an invalidation after so many patchpoints.
    pub invalidate_every: Option<NonZeroU32>,
    /// The units to compile. An agent numbers them from 1, as they get hot.
    pub only: RangeInclusive<u64>,
    #[doc(hidden)]
    pub skipped: Skipped,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            off: false,
            threshold: const { NonZeroU32::new(5000).unwrap() },
            sync: false,
            threads: NonZeroU32::MIN,
            code_limit: 64 << 20,
            stats: None,
            general_cases: false,
            log: None,
            no_advice: false,
            log_repeats: false,
            perf_map: false,
            jitdump: None,
            gdb: false,
            code_maps: None,
            sample: None,
            dump: None,
            sockets: Vec::new(),
            service: None,
            release: None,
            profile: None,
            save_profile: None,
            cold: false,
            code_cache: None,
            vm: "unknown".into(),
            program: None,
            libraries: Vec::new(),
            interpreter: Vec::new(),
            shares_perf_map: false,
            is_unmetered: false,
            verify: false,
            deopt_every: None,
            invalidate_every: None,
            only: 0..=u64::MAX,
            skipped: Skipped::default(),
        }
    }
}

/// The value of an option, for a host that shows them to its guest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// On or off.
    Flag(bool),
    /// A count or a size.
    Number(u64),
    /// A name or a path.
    Text(Vec<u8>),
}

/// An option that was skipped. Its `Display` says what to change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OptionError {
    /// There is no such option.
    #[error("unknown option {name:?} (did you mean {nearest:?}?)")]
    #[non_exhaustive]
    Unknown {
        /// As it was typed.
        name: String,
        /// The option that is most like it.
        nearest: &'static str,
    },
    /// The option does not take that value.
    #[error("ignored {given:?}: {name} takes {wanted}")]
    #[non_exhaustive]
    BadValue {
        /// The option and its value, as they were typed.
        given: String,
        /// The option.
        name: &'static str,
        /// What it takes.
        wanted: String,
    },
}

const MAX_THREADS: u32 = 64;
const MAX_COUNT: u32 = i32::MAX as u32;

type Given<'a> = Option<&'a [u8]>;
/// Sets an option, or says what it takes.
type Setter = fn(&mut Options, Given) -> Result<(), String>;

const SETTERS: &[(&str, Setter)] = &[
    ("off", |options, given| flag(given).map(|on| options.off = on)),
    ("threshold", |options, given| count(given, MAX_COUNT).map(|n| options.threshold = n)),
    ("sync", |options, given| flag(given).map(|on| options.sync = on)),
    ("threads", |options, given| count(given, MAX_THREADS).map(|n| options.threads = n)),
    ("code-limit", |options, given| size(given).map(|bytes| options.code_limit = bytes)),
    ("stats", |options, given| destination(given).map(|to| options.stats = Some(to))),
    ("general-cases", |options, given| flag(given).map(|on| options.general_cases = on)),
    ("log", |options, given| destination(given).map(|to| options.log = Some(to))),
    ("log-repeats", |options, given| flag(given).map(|on| options.log_repeats = on)),
    ("no-advice", |options, given| flag(given).map(|on| options.no_advice = on)),
    ("perf-map", |options, given| flag(given).map(|on| options.perf_map = on)),
    ("jitdump", |options, given| {
        folder(given.or(Some(b"/tmp"))).map(|to| options.jitdump = Some(to))
    }),
    ("gdb", |options, given| flag(given).map(|on| options.gdb = on)),
    ("code-maps", |options, given| folder(given).map(|to| options.code_maps = Some(to))),
    ("sample", |options, given| count(given, MAX_FREQUENCY).map(|n| options.sample = Some(n))),
    ("dump", |options, given| path(given, "folder").map(|to| options.dump = Some(to))),
    ("socket", |options, given| socket(given).map(|at| options.sockets = vec![at])),
    ("service", |options, given| label(given).map(|name| options.service = Some(name))),
    ("release", |options, given| label(given).map(|name| options.release = Some(name))),
    ("profile", |options, given| file(given).map(|from| options.profile = Some(from))),
    ("save-profile", |options, given| file(given).map(|to| options.save_profile = Some(to))),
    ("cold", |options, given| flag(given).map(|on| options.cold = on)),
    ("code-cache", |options, given| folder_or_off(given).map(|at| options.code_cache = at)),
    ("verify", |options, given| flag(given).map(|on| options.verify = on)),
    ("deopt-every", |options, given| {
        count(given, MAX_COUNT).map(|n| options.deopt_every = Some(n))
    }),
    ("invalidate-every", |options, given| {
        count(given, MAX_COUNT).map(|n| options.invalidate_every = Some(n))
    }),
    ("only", |options, given| range(given).map(|units| options.only = units)),
    ("no", |options, given| skip(&mut options.skipped, given)),
];

fn flag(given: Given) -> Result<bool, String> {
    given.map_or(Ok(true), |_| Err("no value".into()))
}

fn count(given: Given, most: u32) -> Result<NonZeroU32, String> {
    let number = given.and_then(|bytes| str::from_utf8(bytes).ok()?.parse::<NonZeroU32>().ok());
    number
        .filter(|number| number.get() <= most)
        .ok_or_else(|| format!("a whole number from 1 to {most}"))
}

fn size(given: Given) -> Result<usize, String> {
    let bytes =
        given.and_then(|text| parse_size::Config::new().with_binary().parse_size(text).ok());
    let bytes = bytes.filter(|bytes| (1 << 10..=64 << 30).contains(bytes));
    bytes.map(|bytes| bytes as usize).ok_or_else(|| "a size from 1K to 64G".into())
}

fn path(given: Given, what: &str) -> Result<PathBuf, String> {
    let name = given.filter(|bytes| !bytes.is_empty()).map(OsStr::from_bytes);
    name.map(PathBuf::from).ok_or_else(|| format!("the name of a {what} after `=`"))
}

/// The program may change its directory later.
fn absolute(given: Given, what: &str) -> Result<PathBuf, String> {
    std::path::absolute(path(given, what)?).map_err(|error| format!("a path ({error})"))
}

fn folder(given: Given) -> Result<PathBuf, String> {
    absolute(given, "folder")
}

fn folder_or_off(given: Given) -> Result<Option<PathBuf>, String> {
    let is_off = given.is_some_and(|it| it.eq_ignore_ascii_case(b"off"));
    (!is_off).then(|| absolute(given, "folder, or `off`,")).transpose()
}

/// None if it would be in another user's home, as under `sudo`.
fn default_code_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    let owner = base.ancestors().find_map(|it| it.metadata().ok())?.uid();
    (owner == rustix::process::geteuid().as_raw()).then(|| base.join("jitd"))
}

fn file(given: Given) -> Result<PathBuf, String> {
    absolute(given, "file")
}

fn range(given: Given) -> Result<RangeInclusive<u64>, String> {
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let text = given.and_then(|bytes| str::from_utf8(bytes).ok()).filter(|text| !text.is_empty());
    text.map(|text| text.split_once("..").unwrap_or((text, text)))
        .and_then(|(first, last)| Some(bound(first.trim(), 0)?..=bound(last.trim(), u64::MAX)?))
        .filter(|range| !range.is_empty())
        .ok_or_else(|| "a unit's number, or a rising range such as 3..7, 3.. or ..7".into())
}

fn skip(skipped: &mut Skipped, given: Given) -> Result<(), String> {
    let name = given.filter(|bytes| !bytes.is_empty()).ok_or("the name of a pass after `=`")?;
    skipped
        .insert(&String::from_utf8_lossy(name))
        .map_err(|refusal| format!("an optional pass, and {refusal}"))
}

fn socket(given: Given) -> Result<PathBuf, String> {
    let path = absolute(given, "socket")?;
    let fits = rustix::net::SocketAddrUnix::new(&path).is_ok();
    fits.then_some(path).ok_or_else(|| "a path of at most 108 bytes".into())
}

fn label(given: Given) -> Result<String, String> {
    let name = given
        .and_then(|bytes| str::from_utf8(bytes).ok())
        .filter(|name| (1..=MAX_NAME).contains(&name.len()));
    name.map(String::from).ok_or_else(|| format!("a name of 1 to {MAX_NAME} bytes of UTF-8"))
}

fn destination(given: Given) -> Result<Destination, String> {
    given.map_or(Ok(Destination::Stderr), |_| path(given, "file").map(Destination::File))
}

impl Options {
    /// Reads options that are separated by commas. Those in error are skipped and returned.
    pub fn parse(text: impl AsRef<OsStr>) -> (Options, Vec<OptionError>) {
        Options::default().changed_by(text.as_ref())
    }

    fn changed_by(mut self, text: &OsStr) -> (Options, Vec<OptionError>) {
        let items = text.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let errors =
            items.filter(|item| !item.is_empty()).filter_map(|item| self.set(item).err()).collect();
        (self, errors)
    }

    /// Reads `JITD`, with a warning on stderr for each error, and has the usual places for the daemon and
    /// the code cache unless that names others. A setuid program gets the defaults, and so neither.
    pub fn from_environment() -> Options {
        Options::from_environment_over("").0
    }

    /// Likewise, for a host that has defaults of its own, which `JITD` may change. The errors are those of the defaults.
    pub fn from_environment_over(defaults: impl AsRef<OsStr>) -> (Options, Vec<OptionError>) {
        // SAFETY: getauxval only reads the process's auxiliary vector.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return Options::parse(defaults);
        }
        let usual = Options { code_cache: default_code_cache(), ..Options::default() };
        let (usual, wrong_defaults) = usual.changed_by(defaults.as_ref());
        let (mut options, errors) = usual.changed_by(&std::env::var_os("JITD").unwrap_or_default());
        errors.iter().for_each(crate::base::stderr::warn);
        if options.sockets.is_empty() {
            options.sockets = jitd_proto::default_sockets();
        }
        (options, wrong_defaults)
    }

    /// By their names in `JITD`, without those that are unset or that only serve to find faults.
    pub fn named(&self) -> Vec<(&'static str, Setting)> {
        let path = |path: &PathBuf| Setting::Text(path.as_os_str().as_bytes().into());
        let destination = |destination: &Destination| match destination {
            Destination::Stderr => Setting::Flag(true),
            Destination::File(file) => path(file),
        };
        let settings = [
            ("off", Some(Setting::Flag(self.off))),
            ("threshold", Some(Setting::Number(self.threshold.get().into()))),
            ("sync", Some(Setting::Flag(self.sync))),
            ("threads", Some(Setting::Number(self.threads.get().into()))),
            ("code-limit", Some(Setting::Number(self.code_limit as u64))),
            ("stats", self.stats.as_ref().map(destination)),
            ("general-cases", Some(Setting::Flag(self.general_cases))),
            ("log", self.log.as_ref().map(destination)),
            ("perf-map", Some(Setting::Flag(self.perf_map))),
            ("jitdump", self.jitdump.as_ref().map(path)),
            ("gdb", Some(Setting::Flag(self.gdb))),
            ("socket", self.sockets.first().map(path)),
            ("service", self.service.clone().map(|name| Setting::Text(name.into()))),
            ("release", self.release.clone().map(|name| Setting::Text(name.into()))),
            ("profile", self.profile.as_ref().map(path)),
            ("save-profile", self.save_profile.as_ref().map(path)),
            ("cold", Some(Setting::Flag(self.cold))),
            ("code-cache", self.code_cache.as_ref().map(path)),
        ];
        settings.into_iter().filter_map(|(name, setting)| Some((name, setting?))).collect()
    }

    fn set(&mut self, item: &[u8]) -> Result<(), OptionError> {
        let mut parts = item.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let lowercase = name.to_lowercase();
        let distance = |known: &str| strsim::damerau_levenshtein(known, &lowercase);
        let &(nearest, setter) =
            SETTERS.iter().min_by_key(|(known, _)| distance(known)).unwrap_or(&SETTERS[0]);
        if nearest != lowercase {
            return Err(OptionError::Unknown { name: name.into(), nearest });
        }
        let given = String::from_utf8_lossy(item).into();
        setter(self, parts.next()).map_err(|wanted| OptionError::BadValue {
            given,
            name: nearest,
            wanted,
        })
    }
}

/// Replaces each `%p` with the process ID.
pub(crate) fn expand_pid(path: &std::path::Path) -> PathBuf {
    let (mut expanded, mut rest) = (Vec::new(), path.as_os_str().as_bytes());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p") {
        expanded.extend([&rest[..at], std::process::id().to_string().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsStr::from_bytes(&[&expanded, rest].concat()).into()
}
