//! Asks a daemon for the service's profiles, and sends it what the VMs have learned.

use super::connection::Connection;
use crate::Agent;
use crate::base::memory::Claim;
use crate::warm::Hints;
use jitd_proto::Message;
use jitd_proto::profile::MAX_FILE;
use std::io;
use std::time::{Duration, Instant};

/// How often the VMs hand over what they have learned.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// For so long after asking, the link takes the answer as fast as it comes.
const EAGERNESS: Duration = Duration::from_secs(3);

/// For one connection.
pub(super) struct Exchange {
    must_ask: bool,
    /// When it asked, and what has come since.
    answer: Option<(Instant, Vec<u8>)>,
    last_save: Instant,
}

impl Exchange {
    pub fn new(agent: &Agent) -> Exchange {
        Exchange {
            must_ask: agent.bequest().note_daemon(),
            answer: None,
            last_save: Instant::now(),
        }
    }

    /// A process that is ending has no use for an answer.
    pub fn give_up_asking(&mut self) {
        self.must_ask = false;
    }

    pub fn is_eager(&self) -> bool {
        self.answer.as_ref().is_some_and(|(asked, _)| asked.elapsed() < EAGERNESS)
    }

    pub fn take_piece(&mut self, piece: &[u8]) {
        if let Some((_, records)) = self.answer.as_mut().filter(|it| it.1.len() < MAX_FILE) {
            // Without memory the process starts cold.
            match records.try_reserve(piece.len()) {
                Ok(()) => records.extend_from_slice(piece),
                Err(_) => *records = Vec::new(),
            }
        }
    }

    pub fn take_end(&mut self, agent: &Agent, has_store: bool) {
        let Some((_, records)) = self.answer.take() else { return };
        let claim = Claim::new(records.len());
        let hints = if claim.is_some() { Hints::new(records) } else { Hints::default() };
        if !hints.is_empty() {
            agent.log(|| format!("the daemon has the profiles of {} functions", hints.len()));
        }
        agent.bequest().note_answer(hints, has_store);
    }

    pub fn send(&mut self, agent: &Agent, connection: &mut Connection) -> io::Result<()> {
        if std::mem::take(&mut self.must_ask) {
            connection.queue([Message::Recall(())]);
            self.answer = Some((Instant::now(), Vec::new()));
        }
        if self.last_save.elapsed() >= SAVE_INTERVAL {
            self.last_save = Instant::now();
            agent.bequest().start_epoch();
        }
        while connection.has_room()
            && let Some(profile) = agent.bequest().take_for_daemon()
        {
            connection
                .queue(Message::pieces(&profile.encode().unwrap_or_default(), Message::Profiles));
        }
        connection.flush()
    }
}
