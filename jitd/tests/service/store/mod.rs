//! Warm starts: the store, the fleet's store, and the programs that use them.

mod commands;
mod faults;
mod fleet;
mod job;
mod programs;
mod python;
mod retention;
mod v1;

use crate::harness::*;
use jitd_proto::Message;
use jitd_proto::profile::{self, Profile};
use std::collections::BTreeMap;

const DATABASE: &str = "state/profiles.redb";

fn profile(key: u64, entry: u32) -> Profile {
    Profile { key, name: format!("f{key}"), entries: [entry].into(), ..Profile::default() }
}

fn records_of(profiles: impl IntoIterator<Item = Profile>) -> Vec<u8> {
    profiles.into_iter().flat_map(|it| it.encode().unwrap()).collect()
}

fn pieces_of(profiles: impl IntoIterator<Item = Profile>) -> Vec<Message> {
    Message::pieces(&records_of(profiles), Message::Profiles).collect()
}

/// As an agent would. Returns the entries of each function that the service then has, by key.
fn teach(
    folder: &Folder,
    service: &str,
    profiles: impl IntoIterator<Item = Profile>,
) -> BTreeMap<u64, Vec<u32>> {
    let (_agent, mut peer) = FakeAgent::attached(folder, service);
    peer.send(&pieces_of(profiles));
    peer.send(&[Message::Recall(())]);
    let mut records = Vec::new();
    loop {
        match peer.receive().expect("the daemon hung up") {
            Message::Profiles(piece) => records.extend(piece),
            Message::Recalled(_) => break,
            _ => {}
        }
    }
    let profiles = profile::records(&records).map(|record| record.unwrap().decode().unwrap());
    profiles.map(|it| (it.key, it.entries.into_iter().collect())).collect()
}

fn recall(folder: &Folder, service: &str) -> BTreeMap<u64, Vec<u32>> {
    teach(folder, service, [])
}

fn stop(mut daemon: Daemon) {
    daemon.process.signal(Signal::TERM);
    assert!(daemon.process.wait().success(), "{}", daemon.log());
}

#[track_caller]
fn wait_until_up(daemon: &Daemon, store: &str, is_up: bool) {
    wait_for(|| match daemon.metrics().of("jitd_store_up", "store", store) == u64::from(is_up) {
        true => Ok(()),
        false => Err(format!("the {store} store's state is not {is_up}:\n{}", daemon.log())),
    });
}

/// The alert fires only if no scrape finds the store up. So this scrapes, and calls `meanwhile`,
/// until the daemon has found the store bad twice more.
#[track_caller]
fn assert_stays_down(daemon: &Daemon, store: &str, meanwhile: impl Fn()) {
    let errors = || daemon.metrics().of("jitd_store_errors_total", "store", store);
    let before = errors();
    eventually("the daemon tries the store again", || {
        meanwhile();
        assert_eq!(daemon.metrics().of("jitd_store_up", "store", store), 0, "{}", daemon.log());
        errors() >= before + 2
    });
}

/// `jitd store`, with no daemon.
fn offline(folder: &Folder, arguments: &[&str]) -> Finished {
    finish(folder.command(JITD).args(["store", "--state-dir", "state"]).args(arguments))
}
