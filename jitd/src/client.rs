//! Asks a daemon.

use crate::report::{self, Process};
use crate::store::Answer;
use anyhow::{Context, Result, bail};
use jitd_proto::code::Record;
use jitd_proto::message::{Hello, Inspect, List, Set, StoreAction, StoreRequest};
use jitd_proto::{Decoder, Message};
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

    /// Returns what the daemon says before `Done`.
    fn ask(&self, request: impl IntoIterator<Item = Message>) -> Result<Vec<Message>> {
        let (mut stream, mut bytes) = (self.connect()?, Vec::new());
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        [Message::Hello(Hello::OURS)]
            .into_iter()
            .chain(request)
            .for_each(|message| message.encode_to(&mut bytes));
        // A daemon that refuses us may close first, and its reason is worth more than this error.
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

    pub fn list(&self, list: List) -> Result<Vec<Process>> {
        self.ask([Message::List(list)]).map(report::processes)
    }

    pub fn inspect(&self, inspect: Inspect) -> Result<Vec<Record>> {
        let part = |message| if let Message::Part(bytes) = message { bytes } else { Vec::new() };
        let stream: Vec<u8> =
            self.ask([Message::Inspect(inspect)])?.into_iter().flat_map(part).collect();
        Ok(Record::take_from(&mut stream.as_slice()))
    }

    pub fn store(&self, request: StoreRequest, records: &[u8]) -> Result<Answer> {
        let end = (request.action == StoreAction::Import).then_some(Message::Done(()));
        let pieces = Message::pieces(records, Message::Profiles);
        let mut answer = Answer::default();
        for message in self.ask([Message::Store(request)].into_iter().chain(pieces).chain(end))? {
            match message {
                Message::Stored(service) => answer.services.push(service),
                Message::Profiles(piece) => answer.records.extend(piece),
                _ => {}
            }
        }
        Ok(answer)
    }

    pub fn set(&self, set: Set) -> Result<()> {
        self.ask([Message::Set(set)]).map(drop)
    }
}
