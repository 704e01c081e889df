//! Everything that the daemon knows about processes, by user.
//!
//! This is also where access is decided. A client reaches a process only through a [`ProcessKey`],
//! and only [`Registry::visible_to`] makes those: a user sees their own processes, and root sees
//! all.

use super::process::Attachment;
use super::user::User;
use crate::config::Config;
use jitd_proto::Message;
use jitd_proto::counters::Gauge;
use jitd_proto::message::{
    About, Attach, FindingReport, FunctionReport, List, SiteReport, Switches,
};
use std::collections::BTreeMap;
use std::time::Duration;

pub const ROOT: u32 = 0;
const LOG_LINES_PER_SECOND: usize = 20;

/// The other end of a connection, according to the kernel (`SO_PEERCRED`).
#[derive(Clone, Copy)]
pub struct Peer {
    pub uid: u32,
    pub pid: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessKey {
    pid: u32,
    uid: u32,
    instance: u64,
}

/// Why the daemon closed a connection or dropped a name.
#[derive(Clone, Copy)]
pub enum Refusal {
    BadMessage,
    Connections,
    Names,
    Services,
}

impl Refusal {
    /// The `cause` label of each variant, in order.
    pub const CAUSES: [&str; 4] = ["bad_message", "connections", "names", "services"];
}

pub struct Registry {
    pub config: Config,
    pub(super) users: BTreeMap<u32, User>,
    pub(super) refusals: [u64; Refusal::CAUSES.len()],
}

impl Registry {
    pub fn new(config: Config) -> Registry {
        Registry { config, users: BTreeMap::new(), refusals: Default::default() }
    }

    pub(super) fn knows(&self, uid: u32) -> bool {
        self.users.contains_key(&uid)
    }

    pub(super) fn add_user(&mut self, uid: u32, name: String) {
        // Two users with one name would give two series with the same labels.
        let is_taken = self.users.values().any(|user| user.name == name);
        self.users
            .entry(uid)
            .or_insert_with(|| User::new(if is_taken { uid.to_string() } else { name }));
    }

    pub(super) fn user(&mut self, uid: u32) -> &mut User {
        self.users.entry(uid).or_insert_with(|| User::new(uid.to_string()))
    }

    /// Counts a new connection, unless its user is at the limit.
    pub(super) fn admit(&mut self, peer: Peer) -> Result<(), String> {
        let limit = self.config.limits.connections.get();
        let user = self.user(peer.uid);
        if user.connections >= limit {
            return Err(format!("the user has {limit} connections, which is limits.connections"));
        }
        user.connections += 1;
        Ok(())
    }

    /// Charges messages to the user's rate, and returns how long the session must wait.
    pub(super) fn charge(&mut self, uid: u32, messages: u64) -> Duration {
        let rate = self.config.limits.messages_per_second.get();
        self.user(uid).messages.charge(messages, rate)
    }

    pub(super) fn may_log(&mut self, uid: u32) -> bool {
        self.user(uid).log_lines.allow(LOG_LINES_PER_SECOND)
    }

    /// Counts a refusal, and logs it unless the user has caused too many lines.
    pub(super) fn refuse(&mut self, Peer { uid, pid }: Peer, refusal: Refusal, why: &str) {
        self.refusals[refusal as usize] += 1;
        if self.may_log(uid) {
            match refusal {
                Refusal::BadMessage | Refusal::Connections => {
                    tracing::warn!(uid, pid, why, "closed a connection")
                }
                Refusal::Names | Refusal::Services => {
                    tracing::warn!(uid, pid, why, "a limit was reached")
                }
            }
        }
    }

    pub(super) fn attach(
        &mut self,
        peer: Peer,
        attach: (Option<About>, Attach),
        attachment: Attachment,
    ) -> u64 {
        let limits = self.config.limits;
        let (serial, has_own_series) =
            self.user(peer.uid).attach(peer.pid, attach, attachment, &limits);
        if !has_own_series {
            self.refuse(
                peer,
                Refusal::Services,
                "past limits.services, the process is counted under (other)",
            );
        }
        serial
    }

    pub(super) fn detach(&mut self, uid: u32, instance: u64, serial: u64) {
        let limits = self.config.limits;
        self.user(uid).detach(instance, serial, &limits);
    }

    pub(super) fn record_function(&mut self, peer: Peer, instance: u64, report: FunctionReport) {
        let limits = self.config.limits;
        if !self.user(peer.uid).record_function(instance, report, &limits) {
            self.refuse(peer, Refusal::Names, "past limits.names, a function is not listed");
        }
    }

    pub(super) fn record_site(&mut self, peer: Peer, instance: u64, report: SiteReport) {
        let limits = self.config.limits;
        if !self.user(peer.uid).record_site(instance, report, &limits) {
            self.refuse(peer, Refusal::Names, "past limits.names, a deopt site is not listed");
        }
    }

    pub(super) fn record_finding(&mut self, peer: Peer, instance: u64, report: FindingReport) {
        let limits = self.config.limits;
        if !self.user(peer.uid).record_finding(instance, report, &limits) {
            self.refuse(peer, Refusal::Names, "past limits.names, a finding is not listed");
        }
    }

    fn users_visible_to(&self, client_uid: u32) -> impl Iterator<Item = (&u32, &User)> {
        self.users.iter().filter(move |&(&uid, _)| client_uid == ROOT || client_uid == uid)
    }

    /// The processes that a client may see, in the order of their PIDs.
    pub(super) fn visible_to(
        &self,
        client_uid: u32,
        pid: Option<u32>,
        with_exited: bool,
    ) -> Vec<ProcessKey> {
        let mut keys = Vec::new();
        for (&uid, user) in self.users_visible_to(client_uid) {
            let wanted = user.processes.iter().filter(|(_, process)| {
                pid.is_none_or(|pid| pid == process.pid)
                    && (with_exited || process.attachment.is_some())
            });
            keys.extend(wanted.map(|(&instance, process)| ProcessKey {
                pid: process.pid,
                uid,
                instance,
            }));
        }
        keys.sort_unstable();
        keys
    }

    /// How many processes [`Registry::visible_to`] looks at.
    pub(super) fn process_count(&self, client_uid: u32) -> usize {
        self.users_visible_to(client_uid).map(|(_, user)| user.processes.len()).sum()
    }

    /// Returns a process's part of the answer to `List`, which is empty if it has been forgotten.
    /// Also returns how many names were ranked, so that the caller can charge for the work.
    pub(super) fn describe(&mut self, key: ProcessKey, list: List) -> (Vec<Message>, usize) {
        let user = self.user(key.uid);
        user.refresh(key.instance);
        let Some(process) = user.processes.get(&key.instance) else { return (Vec::new(), 0) };
        let ranked = if list.functions > 0 || list.sites > 0 { process.names() } else { 0 };
        (process.describe(key.instance, &user.name, list), ranked)
    }

    /// The whole answer to `List`, as root would get it.
    pub fn list(&mut self, list: List) -> Vec<Message> {
        self.visible_to(ROOT, list.pid, list.with_exited)
            .into_iter()
            .flat_map(|key| self.describe(key, list).0)
            .collect()
    }

    pub(super) fn attachment(&self, key: ProcessKey) -> Option<&Attachment> {
        self.users.get(&key.uid)?.processes.get(&key.instance)?.attachment.as_ref()
    }

    /// Whether its agent is new enough to sample stacks, and to be switched on.
    pub(super) fn has_about(&self, key: ProcessKey) -> bool {
        self.users
            .get(&key.uid)
            .and_then(|user| user.processes.get(&key.instance))
            .is_some_and(|it| it.about.is_some())
    }

    pub(super) fn request_switches(&mut self, key: ProcessKey, switches: Switches) {
        // What it has spent so far belongs to the cohort that it may be about to leave.
        self.user(key.uid).refresh(key.instance);
        if let Some(attachment) = self.attachment(key) {
            attachment.switches.send_modify(|wanted| *wanted = wanted.changed_by(switches));
        }
    }

    /// Whether the agent's page shows that it has turned the switches on.
    pub(super) fn has_applied(&mut self, key: ProcessKey, switches: Switches) -> bool {
        let user = self.user(key.uid);
        user.refresh(key.instance);
        user.processes.get(&key.instance).is_some_and(|process| {
            Switches(process.counted.gauge(Gauge::Switches)).contains(switches)
        })
    }
}
