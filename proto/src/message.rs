//! The messages. A tag and its fields never change: a later version may append fields, which older
//! readers pass over and newer ones must not require, or add tags, which older readers skip.

use serde::{Deserialize, Serialize};

macro_rules! messages {
    ($($(#[$doc:meta])* $tag:literal $name:ident($payload:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Message { $($(#[$doc])* $name($payload),)* }

        impl Message {
            pub(crate) fn to_payload(&self) -> (u16, postcard::Result<Vec<u8>>) {
                match self { $(Message::$name(payload) => ($tag, postcard::to_stdvec(payload)),)* }
            }

            /// None for an unknown tag.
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
    /// The first message to a daemon. The sender need not wait for the answer.
    1 Hello(Hello),
    /// The version that the daemon chose.
    2 Welcome(u16),
    /// Why the daemon closes the connection, or did not do what was asked.
    3 Refused(String),
    /// From an agent, once, with the descriptor of its counter page.
    10 Attach(Attach),
    /// From an agent when the counts change, and to a client after each `Process`.
    11 Function(FunctionReport),
    12 Site(SiteReport),
    /// To an agent. Its page shows when it has obeyed.
    13 Switch(Switches),
    /// Like `Function`.
    14 Finding(FindingReport),
    /// From a client. The answer is each `Process` with its functions and sites, then `Done`.
    20 List(List),
    21 Process(ProcessReport),
    /// From a client. The answer is `Done` or `Refused`.
    22 Set(Set),
    23 Done(()),
    /// From a client, and on to an agent. Each answers with `Part`s and then `Done`.
    24 Inspect(Inspect),
    /// A piece of a stream of [`crate::code::Record`]s.
    25 Part(Vec<u8>),
    /// After the `Process` of one that is attached: the inode of its pidfd, if that tells it apart.
    26 Identity(u64),
    /// From an agent. The answer is its service's `Profiles`, then `Recalled`.
    30 Recall(()),
    /// A piece of a stream of [`crate::profile::Record`]s, either way.
    31 Profiles(Vec<u8>),
    /// With whether the daemon keeps profiles at all.
    32 Recalled(bool),
    /// From a client. The answer ends with `Done`, or is `Refused`.
    33 Store(StoreRequest),
    34 Stored(StoredService),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    pub oldest: u16,
    pub newest: u16,
}

impl Hello {
    pub const OURS: Hello =
        Hello { oldest: *crate::VERSIONS.start(), newest: *crate::VERSIONS.end() };

    /// The newest version that the sender and this build both speak.
    pub fn common_version(self) -> Option<u16> {
        Some(self.newest.min(Hello::OURS.newest))
            .filter(|&version| version >= self.oldest.max(Hello::OURS.oldest))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attach {
    /// Random, and the same on each connection of one agent in one process.
    pub instance: u64,
    pub service: String,
    pub vm: String,
    /// The page's slots as they were before this connection. A daemon that does not know the
    /// instance counts from these, so that history does not look like a burst.
    pub history: Vec<u64>,
}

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
    /// For a line that is in no function of the agent's.
    pub fn new(function: impl Into<String>, file: impl Into<String>, line: u32) -> Place {
        Place { function: function.into(), file: file.into(), line }
    }
}

/// Counts are over the life of the process, so a report that is lost or repeated does no harm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionReport {
    pub place: Place,
    pub compiles: u64,
    pub compile_failures: u64,
    pub deopts: u64,
    pub invalidations: u64,
    pub code_bytes: u64,
}

/// One way in which code leaves at one line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub place: Place,
    pub reason: String,
    /// Empty unless a guard on a value's type failed.
    pub expected: String,
    pub seen: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteReport {
    pub site: Site,
    pub count: u64,
    /// How much of the count came before this connection.
    pub history: u64,
}

/// Something slow at one line, in the guest's terms.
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

/// Asks a process for the maps of its code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspect {
    pub pid: u32,
    /// Only code that was installed from this time on.
    pub since: u64,
    /// Only units with a function of this name, or one that starts at this `FILE:LINE`. They come
    /// with their listings.
    pub function: Option<String>,
}

/// What an operator can turn on in a running process. None takes a value, so none names a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches(pub u64);

impl Switches {
    pub const OFF: Switches = Switches(1);
    pub const PERF_MAP: Switches = Switches(2);
    pub const LOG: Switches = Switches(4);
    pub const NAMED: [(&str, Switches); 3] =
        [("off", Switches::OFF), ("perf-map", Switches::PERF_MAP), ("log", Switches::LOG)];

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
    /// None for all processes that the asking user may see.
    pub pid: Option<u32>,
    pub with_exited: bool,
    /// The most functions, and the most sites and findings, to send for each process.
    pub functions: u32,
    pub sites: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessReport {
    /// As the daemon sees it: zero for a process outside its PID namespace.
    pub pid: u32,
    pub instance: u64,
    pub user: String,
    pub service: String,
    pub vm: String,
    pub is_connected: bool,
    /// Its page.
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
    /// None for the asker. When root lists, it stands for all users.
    pub user: Option<String>,
    /// None for all of the user's.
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
    /// In seconds since 1970.
    pub updated_at: u64,
}

impl Message {
    /// Cuts a stream into messages.
    pub fn pieces(stream: &[u8], wrap: fn(Vec<u8>) -> Message) -> impl Iterator<Item = Message> {
        stream.chunks(crate::MAX_PAYLOAD / 2).map(move |piece| wrap(piece.into()))
    }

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
            Message::Finding(FindingReport { finding, .. }) => {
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

/// The topic of a [`Finding`] that says why the JIT is inactive. Its place has only a function, which
/// is the obstacle's name.
pub const OBSTACLE: &str = "inactive";
