//! Asks a daemon for the service's profiles, and sends it what the VMs have learned.

use super::connection::Connection;
use crate::base::context::Context;
use crate::base::memory::Reservation;
use crate::warm::{ProfileExchange, SavedProfiles};
use jitd_proto::Message;
use jitd_proto::profile::MAX_FILE;
use std::io;
use std::time::{Duration, Instant};

/// How often the VMs flush their changed profiles.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// For so long after asking, the link takes the answer as fast as it comes.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// The state of that exchange on one connection.
pub(super) struct ProfileSync {
    must_ask: bool,
    /// When it asked, and what has come since.
    answer: Option<(Instant, Vec<u8>)>,
    last_save: Instant,
}

impl ProfileSync {
    pub fn new(exchange: &ProfileExchange) -> ProfileSync {
        ProfileSync { must_ask: exchange.note_daemon(), answer: None, last_save: Instant::now() }
    }

    /// A process that is ending has no use for an answer.
    pub fn cancel_request(&mut self) {
        self.must_ask = false;
    }

    pub fn awaits_answer(&self) -> bool {
        self.answer.as_ref().is_some_and(|(asked, _)| asked.elapsed() < ANSWER_TIMEOUT)
    }

    pub fn receive_piece(&mut self, piece: &[u8]) {
        if let Some((_, records)) = self.answer.as_mut().filter(|it| it.1.len() < MAX_FILE) {
            // Without memory the process starts cold.
            match records.try_reserve(piece.len()) {
                Ok(()) => records.extend_from_slice(piece),
                Err(_) => *records = Vec::new(),
            }
        }
    }

    pub fn receive_end(&mut self, context: &Context, exchange: &ProfileExchange, has_store: bool) {
        let Some((_, records)) = self.answer.take() else { return };
        let memory = Reservation::new(records.len());
        let saved =
            if memory.is_some() { SavedProfiles::new(records) } else { SavedProfiles::default() };
        if !saved.is_empty() {
            context.log(|| format!("the daemon has the profiles of {} functions", saved.len()));
        }
        exchange.note_answer(saved, has_store);
    }

    pub fn send(
        &mut self,
        exchange: &ProfileExchange,
        connection: &mut Connection,
    ) -> io::Result<()> {
        if std::mem::take(&mut self.must_ask) {
            connection.queue([Message::Recall(())]);
            self.answer = Some((Instant::now(), Vec::new()));
        }
        if self.last_save.elapsed() >= SAVE_INTERVAL {
            self.last_save = Instant::now();
            exchange.start_epoch();
        }
        while connection.has_room()
            && let Some(profile) = exchange.take_for_daemon()
        {
            connection
                .queue(Message::pieces(&profile.encode().unwrap_or_default(), Message::Profiles));
        }
        connection.flush()
    }
}
