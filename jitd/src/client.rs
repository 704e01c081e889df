//! The command line's side of the protocol. Each request gets a connection of its own.
//!
//! Callers give and get PIDs of this process's namespace. If the daemon is in another, this module
//! translates them as [`crate::pids`] describes.

use crate::pids;
use crate::report::{self, Process};
use crate::store::Answer;
use anyhow::{Context, Result, bail, ensure};
use jitd_proto::code::Record;
use jitd_proto::message::{Hello, Inspect, List, Sample, Set, StoreAction, StoreRequest};
use jitd_proto::{Decoder, Message};
use std::collections::{BTreeSet, HashMap};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Client {
    /// The daemon's socket [default: jitd/agent.sock under $XDG_RUNTIME_DIR or /run]
    #[arg(long, global = true, value_name = "PATH")]
    socket: Option<PathBuf>,
}

impl Client {
    pub fn at(socket: PathBuf) -> Client {
        Client { socket: Some(socket) }
    }

    fn connect(&self) -> Result<UnixStream> {
        let mut failures = Vec::new();
        for path in self.socket.clone().map_or_else(jitd_proto::default_sockets, |path| vec![path])
        {
            match UnixStream::connect(&path) {
                Ok(stream) => return Ok(stream),
                Err(error) => failures.push(format!("{}: {error}", path.display())),
            }
        }
        bail!(
            "no daemon answers ({}). Start one with `jitd serve`, or name its socket with --socket",
            failures.join("; ")
        )
    }

    /// Sends `Hello` and the request, and returns the messages that come before `Done`.
    fn ask(
        mut stream: UnixStream,
        request: impl IntoIterator<Item = Message>,
    ) -> Result<Vec<Message>> {
        let mut bytes = Vec::new();
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        for message in [Message::Hello(Hello::OURS)].into_iter().chain(request) {
            message.encode_to(&mut bytes);
        }
        // A daemon that refuses may close before it reads. Its reason says more than a write error.
        let sent =
            stream.write_all(&bytes).and_then(|()| stream.shutdown(std::net::Shutdown::Write));

        let (mut decoder, mut answer, mut buffer) = (Decoder::default(), Vec::new(), [0; 16 << 10]);
        loop {
            match decoder.next_message().context("cannot read the daemon's answer")? {
                Some(Message::Done(())) => return Ok(answer),
                Some(Message::Refused(why)) => bail!("{}", jitd_proto::printable(why)),
                Some(message) => answer.push(message),
                None => match stream.read(&mut buffer) {
                    Ok(0) => {
                        return sent.map_err(Into::into).and_then(|()| {
                            bail!("the daemon closed the connection without an answer")
                        });
                    }
                    Ok(length) => decoder.feed(&buffer[..length]),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        bail!("the daemon has not answered in {TIMEOUT:?}")
                    }
                    Err(error) => return Err(error).context("lost the daemon"),
                },
            }
        }
    }

    /// Sends a request about one process. `request` is given the daemon's PID for it.
    fn ask_about(&self, pid: u32, request: impl FnOnce(u32) -> Message) -> Result<Vec<Message>> {
        let stream = self.connect()?;
        if !pids::is_peer_in_other_namespace(&stream)? {
            return Client::ask(stream, [request(pid)]);
        }
        let attached = List { pid: None, with_exited: false, functions: 0, sites: 0 };
        let numbers = numbers_by_identity(&Client::ask(stream, [Message::List(attached)])?);
        let Some(&theirs) = pids::identity(pid).and_then(|identity| numbers.get(&identity)) else {
            bail!(
                "no process of yours with PID {pid} is known to be attached to this daemon, which is \
                 in another PID namespace. Give the PID that `ps` shows here, or run this in the \
                 daemon's namespace, as you must before Linux 6.9"
            );
        };
        Client::ask(self.connect()?, [request(theirs)])
            .with_context(|| format!("the daemon knows process {pid} as {theirs}"))
    }

    pub fn list(&self, list: List) -> Result<Vec<Process>> {
        let stream = self.connect()?;
        if !pids::is_peer_in_other_namespace(&stream)? {
            return Client::ask(stream, [Message::List(list)]).map(report::processes);
        }
        let mut answer = Client::ask(stream, [Message::List(List { pid: None, ..list })])?;
        renumber(&mut answer, list.pid.into_iter().chain(pids::all()));
        let mut processes = report::processes(answer);
        processes.retain(|process| list.pid.is_none_or(|pid| pid == process.pid));
        Ok(processes)
    }

    /// The one PID, or else those of the service's running processes.
    pub fn select(&self, pid: Option<u32>, service: Option<&str>) -> Result<Vec<u32>> {
        let Some(service) = service.filter(|_| pid.is_none()) else {
            return Ok(Vec::from_iter(pid));
        };
        let running = self.list(List { pid: None, with_exited: false, functions: 0, sites: 0 })?;
        let pids = BTreeSet::from_iter(
            running.iter().filter(|it| it.service == service && it.pid != 0).map(|it| it.pid),
        );
        ensure!(
            !pids.is_empty(),
            "no running process of yours has the service {service:?}; `jitd top` lists them"
        );
        Ok(Vec::from_iter(pids))
    }

    pub fn inspect(&self, inspect: Inspect) -> Result<Vec<Record>> {
        self.ask_about(inspect.pid, |pid| Message::Inspect(Inspect { pid, ..inspect }))
            .map(records_in)
    }

    pub fn sample(&self, sample: Sample) -> Result<Vec<Record>> {
        self.ask_about(sample.pid, |pid| Message::Sample(Sample { pid, ..sample })).map(records_in)
    }

    pub fn store(&self, request: StoreRequest, records: &[u8]) -> Result<Answer> {
        let end = (request.action == StoreAction::Import).then_some(Message::Done(()));
        let pieces = Message::pieces(records, Message::Profiles);
        let mut answer = Answer::default();
        let messages = [Message::Store(request)].into_iter().chain(pieces).chain(end);
        for message in Client::ask(self.connect()?, messages)? {
            match message {
                Message::Stored(service) => answer.services.push(service),
                Message::Profiles(piece) => answer.records.extend(piece),
                _ => {}
            }
        }
        Ok(answer)
    }

    pub fn set(&self, set: Set) -> Result<()> {
        self.ask_about(set.pid, |pid| Message::Set(Set { pid, ..set })).map(drop)
    }
}

fn records_in(answer: Vec<Message>) -> Vec<Record> {
    let part = |message| if let Message::Part(bytes) = message { bytes } else { Vec::new() };
    let stream: Vec<u8> = answer.into_iter().flat_map(part).collect();
    Record::take_from(&mut stream.as_slice())
}

fn numbers_by_identity(list: &[Message]) -> HashMap<u64, u32> {
    let identified = list.array_windows().filter_map(|pair| match pair {
        [Message::Process(process), Message::Identity(identity)] => Some((*identity, process.pid)),
        _ => None,
    });
    identified.collect()
}

/// Replaces the daemon's PID for each process by the matching one of `our_pids`, or by zero.
fn renumber(list: &mut [Message], our_pids: impl Iterator<Item = u32>) {
    let ours: HashMap<u64, u32> =
        our_pids.filter_map(|pid| Some((pids::identity(pid)?, pid))).collect();
    let mut pid = 0;
    // Backwards, since an identity follows its process.
    for message in list.iter_mut().rev() {
        match message {
            Message::Identity(identity) => pid = ours.get(identity).copied().unwrap_or(0),
            Message::Process(process) => process.pid = std::mem::take(&mut pid),
            _ => {}
        }
    }
}
