//! The messages on the daemon's socket.
//!
//! Peers of different versions must understand each other, so a tag and its fields never change. A
//! later version may add tags, which older readers skip. It may also append fields, which older
//! readers ignore and newer ones must not require. Postcard encodes by position, so the order of
//! fields and of enum variants is part of the format. `tests/version_1.rs` pins the bytes.

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::time::Duration;

/// The protocol versions that this build speaks.
pub const VERSIONS: RangeInclusive<u16> = 1..=1;

macro_rules! messages {
    ($($(#[$doc:meta])* $tag:literal $name:ident($payload:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Message { $($(#[$doc])* $name($payload),)* }

        impl Message {
            pub(crate) fn to_payload(&self) -> (u16, postcard::Result<Vec<u8>>) {
                match self { $(Message::$name(payload) => ($tag, postcard::to_stdvec(payload)),)* }
            }

            /// Returns `None` for an unknown tag.
            pub(crate) fn from_payload(tag: u16, bytes: &[u8]) -> Option<postcard::Result<Message>> {
                match tag {
                    $($tag => Some(postcard::from_bytes(bytes).map(Message::$name)),)*
                    _ => None,
                }
            }
        }
    };
}

messages! {
    /// Opens every connection. The sender need not wait for the `Welcome`.
    1 Hello(Hello),
    /// Answers `Hello` with the protocol version that the daemon chose.
    2 Welcome(u16),
    /// Says why the daemon closes the connection or declines a request.
    3 Refused(String),
    /// Introduces an agent. It is sent once, with the descriptor of the agent's counter page.
    10 Attach(Attach),
    /// Gives one function's counts. An agent sends it when they change, and the daemon sends it to
    /// a client after the function's `Process`.
    11 Function(FunctionReport),
    /// Gives one deopt site's count. It travels like `Function`.
    12 Site(SiteReport),
    /// Tells an agent to turn options on. The agent acknowledges through a gauge on its page. One that
    /// changes nothing only wakes the agent, so that it brings its page up to date.
    13 Switch(Switches),
    /// Gives a piece of advice and its count. It travels like `Function`.
    14 Finding(FindingReport),
    /// Says more of a process. An agent sends it before its `Attach`, and the daemon sends it to a
    /// client after the `Process`.
    15 About(About),
    /// Follows a `Finding` with the CPU time that samples have found at its place.
    16 Measured(Measured),
    /// Asks the daemon for processes. The answer is each `Process` with its reports, then `Done`.
    20 List(List),
    /// Describes one process to a client.
    21 Process(ProcessReport),
    /// Asks the daemon to send a `Switch` to a process. The answer is `Done` or `Refused`.
    22 Set(Set),
    /// Ends an answer, or the upload of an import.
    23 Done(()),
    /// Asks about a process's machine code. The daemon relays it from a client to the agent, and
    /// relays the answer back: `Part`s, then `Done`.
    24 Inspect(Inspect),
    /// A piece of a stream of [`crate::code::Record`]s.
    25 Part(Vec<u8>),
    /// Follows the `Process` of an attached process with the inode of its pidfd, which identifies
    /// it across PID namespaces. It is omitted on kernels where all pidfds share one inode.
    26 Identity(u64),
    /// Like `Inspect`, and also asks for samples of the guest's stacks. Only an agent that has sent
    /// `About` answers it.
    27 Sample(Sample),
    /// Asks for the saved profiles of the agent's service. The answer is `Profiles`, then `Recalled`.
    30 Recall(()),
    /// A piece of a stream of [`crate::profile::Record`]s, in either direction.
    31 Profiles(Vec<u8>),
    /// Ends the answer to `Recall`, and says whether the daemon has a store at all.
    32 Recalled(bool),
    /// Carries a `jitd store` command. The answer ends with `Done`, or is `Refused`.
    33 Store(StoreRequest),
    /// Gives the totals of one service in the store.
    34 Stored(StoredService),
}

/// The range of protocol versions that the sender speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub oldest: u16,
    pub newest: u16,
}

impl Hello {
    pub const OURS: Hello = Hello { oldest: *VERSIONS.start(), newest: *VERSIONS.end() };

    /// The newest version that the sender and this build both speak.
    pub fn common_version(self) -> Option<u16> {
        Some(self.newest.min(Hello::OURS.newest))
            .filter(|&version| version >= self.oldest.max(Hello::OURS.oldest))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attach {
    /// A random number that identifies one agent in one process, across reconnections.
    pub instance: u64,
    pub service: String,
    pub vm: String,
    /// The page's slots as they were before this connection. A daemon that does not know the
    /// instance counts from these, so that history does not look like a burst.
    pub history: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    /// The option `release`, or empty.
    pub release: String,
    /// The start of the command line.
    pub command: String,
    /// A file whose path contains one of these belongs to a library.
    pub libraries: Vec<String>,
}

/// The most entries in [`About::libraries`].
pub const MAX_LIBRARIES: usize = 16;

/// A line of a guest program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The name of the function that it is in.
    pub function: String,
    /// The name of the source file.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl Place {
    /// Makes a place from its parts, for a line in code that the agent has no record of.
    pub fn new(function: impl Into<String>, file: impl Into<String>, line: u32) -> Place {
        Place { function: function.into(), file: file.into(), line }
    }
}

/// One function's counts. They are totals over the life of the process, so a report that is lost
/// or repeated does no harm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionReport {
    pub place: Place,
    pub compiles: u64,
    pub compile_failures: u64,
    pub deopts: u64,
    pub invalidations: u64,
    pub code_bytes: u64,
}

/// A deopt site: a source line, and one reason for which compiled code exits there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub place: Place,
    pub reason: String,
    /// The type that a failed type guard expected. It is empty for other guards.
    pub expected: String,
    /// The type that such a guard saw instead.
    pub seen: String,
}

/// What a [`Site::reason`] says. A VM with its own JIT reports its aborts and invalidations as sites too, with a
/// prefix on their causes. A daemon that does not know the prefixes shows them as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteReason<'a> {
    Deopt(&'a str),
    Abort(&'a str),
    Invalidation(&'a str),
}

const ABORT: &str = "abort: ";
const INVALIDATION: &str = "invalidation: ";

impl<'a> SiteReason<'a> {
    pub fn parse(reason: &'a str) -> SiteReason<'a> {
        match (reason.strip_prefix(ABORT), reason.strip_prefix(INVALIDATION)) {
            (Some(cause), _) => SiteReason::Abort(cause),
            (_, Some(cause)) => SiteReason::Invalidation(cause),
            _ => SiteReason::Deopt(reason),
        }
    }

    /// A long cause keeps its start, so that the whole fits a name.
    pub fn to_text(self) -> String {
        let (prefix, cause) = match self {
            SiteReason::Deopt(reason) => ("", reason),
            SiteReason::Abort(cause) => (ABORT, cause),
            SiteReason::Invalidation(cause) => (INVALIDATION, cause),
        };
        [prefix, &cause[..cause.floor_char_boundary(crate::MAX_NAME - prefix.len())]].concat()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteReport {
    pub site: Site,
    pub count: u64,
    /// How much of the count came before this connection.
    pub history: u64,
}

/// A piece of advice: something slow at one line, described in the guest language's terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub place: Place,
    pub topic: String,
    pub problem: String,
    pub remedy: String,
    /// The estimated cost of each time that it happens.
    pub nanoseconds: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingReport {
    pub finding: Finding,
    pub count: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measured {
    pub finding: Finding,
    /// The total over the life of the process.
    pub nanoseconds: u64,
}

/// Has a process sample its stacks for the next few seconds, and asks for the samples that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub pid: u32,
    /// Select the code and the samples from these times on, in nanoseconds of `CLOCK_MONOTONIC`.
    pub code_since: u64,
    pub stacks_since: u64,
    /// Samples in each second of a thread's CPU time.
    pub frequency: u32,
}

/// Asks a process for the maps of its code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspect {
    pub pid: u32,
    /// Selects code installed at or after this time, in nanoseconds of `CLOCK_MONOTONIC`.
    pub since: u64,
    /// Selects the units that contain a function of this name, or one that starts at this
    /// `FILE:LINE`. The answer then includes their listings.
    pub function: Option<String>,
}

/// The set of options that `jitd set` can turn on in a running process. They are plain flags, so
/// that a daemon can never make an agent open a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches(pub u64);

impl Switches {
    pub const OFF: Switches = Switches(1);
    pub const PERF_MAP: Switches = Switches(2);
    pub const LOG: Switches = Switches(4);
    /// Undoes [`Switches::OFF`].
    pub const ON: Switches = Switches(8);
    pub const NAMED: [(&str, Switches); 4] = [
        ("off", Switches::OFF),
        ("on", Switches::ON),
        ("perf-map", Switches::PERF_MAP),
        ("log", Switches::LOG),
    ];

    /// These switches after a request for others. Of `on` and `off` the later holds, and in one request, `off`.
    pub fn changed_by(self, wanted: Switches) -> Switches {
        let undone = match (wanted.contains(Switches::OFF), wanted.contains(Switches::ON)) {
            (true, _) => Switches::ON.0,
            (false, true) => Switches::OFF.0,
            (false, false) => 0,
        };
        Switches((self.0 | wanted.0) & !undone)
    }

    pub fn contains(self, other: Switches) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Switches::NAMED
            .into_iter()
            .filter(move |&(_, switch)| self.contains(switch))
            .map(|(name, _)| name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct List {
    /// `None` selects all the processes that the client's user may see.
    pub pid: Option<u32>,
    pub with_exited: bool,
    /// The most functions, and the most sites and findings, to send for each process.
    pub functions: u32,
    pub sites: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessReport {
    /// The PID in the daemon's namespace, or zero for a process outside that.
    pub pid: u32,
    pub instance: u64,
    pub user: String,
    pub service: String,
    pub vm: String,
    pub is_connected: bool,
    /// The values on the process's counter page.
    pub slots: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Set {
    pub pid: u32,
    pub switches: Switches,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreRequest {
    pub action: StoreAction,
    /// `None` selects the client's own user, or all users when root lists.
    pub user: Option<String>,
    /// `None` selects all of the user's services.
    pub service: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StoreAction {
    /// Answered by a `Stored` for each service.
    List,
    /// Answered by `Profiles`.
    Export,
    /// The client goes on with `Profiles` and `Done`, and gets a `Stored` of what the service then has.
    Import,
    /// Answered by a `Stored` for each service that it removed.
    Clear,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredService {
    pub user: String,
    pub service: String,
    pub functions: u64,
    pub bytes: u64,
    /// The time of the last update, in seconds since 1970.
    pub updated_at: u64,
}

impl Message {
    /// The names that the message carries, for checking their length.
    pub(crate) fn names(&self) -> Vec<&str> {
        match self {
            Message::Attach(Attach { service, vm, .. }) => vec![service, vm],
            Message::Function(FunctionReport { place, .. }) => vec![&place.function, &place.file],
            Message::Site(SiteReport { site, .. }) => {
                vec![
                    &site.place.function,
                    &site.place.file,
                    &site.reason,
                    &site.expected,
                    &site.seen,
                ]
            }
            Message::About(About { release, command, libraries }) => {
                [release, command].into_iter().chain(libraries).map(String::as_str).collect()
            }
            Message::Finding(FindingReport { finding, .. })
            | Message::Measured(Measured { finding, .. }) => {
                let Finding { place, topic, problem, remedy, .. } = finding;
                vec![&place.function, &place.file, topic, problem, remedy]
            }
            Message::Inspect(Inspect { function: Some(function), .. }) => vec![function],
            Message::Store(StoreRequest { user, service, .. }) => {
                user.iter().chain(service).map(String::as_str).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The topic of a [`Finding`] that reports an obstacle: something that keeps hot code interpreted,
/// such as a debug hook. `place.function` holds the obstacle's name, and the rest of `place` is empty.
pub const OBSTACLE: &str = "inactive";

/// Whether an obstacle still holds in a process that has used so much CPU time. Its finding's count is the second of
/// CPU time at which it lapses, unless the agent meets it again. So an idle process has nothing to take back.
pub fn obstacle_holds(count: u64, cpu_time: Duration) -> bool {
    cpu_time.as_secs() < count
}
