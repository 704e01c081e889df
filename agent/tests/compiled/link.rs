//! The agent's side of the link, against daemons that are slow, new or wrong.

use crate::fake_daemon::FakeDaemon;
use crate::rig::*;
use jitd_agent::ir::Reason;
use jitd_agent::{Function, FunctionInfo, Tick};
use jitd_proto::Message;
use jitd_proto::counters::Snapshot;
use jitd_proto::message::Switches;
use std::collections::HashSet;
use std::io::Write;

fn deopt(rig: &Rig, times: usize) {
    let entry = rig.compile(|b| b.exit(Reason::Interrupt));
    (0..times).for_each(|_| assert_eq!(rig.run(entry, &mut []), EXITED));
}

#[test]
fn a_daemon_that_does_not_read_loses_reports_for_a_while_and_stalls_nothing() {
    const FUNCTIONS: usize = 1500;
    let daemon = FakeDaemon::new();
    let mut rig = Rig::new(&daemon.options);
    for number in 0..FUNCTIONS {
        let (name, file) = (format!("{number:0200}"), "x".repeat(200));
        rig.function = Function::new(FunctionInfo::new(0, name, [1; 4]).defined_at(file, 0));
        deopt(&rig, 1);
    }
    rig.agent.report();
    assert!(rig.agent.stats().dropped_events > 0);

    let (mut peer, mut reported) = (daemon.accept(), HashSet::new());
    assert_eq!(peer.page.read().deopts(), FUNCTIONS as u64);
    while reported.len() < FUNCTIONS {
        reported.insert(peer.next_site().site);
    }
}

#[test]
fn a_new_connection_gets_the_state_again_as_history() {
    let daemon = FakeDaemon::new();
    let rig = Rig::new(&daemon.options);
    deopt(&rig, 3);
    let first = daemon.accept();
    let instance = first.attach.instance;
    assert!(first.attach.history.is_empty());
    drop(first);

    let mut second = daemon.accept();
    assert_eq!(second.attach.instance, instance);
    assert_eq!(second.attach.history.iter().copied().collect::<Snapshot>().deopts(), 3);
    let report = second.next_site();
    assert_eq!((report.count, report.history, report.site.place.line), (3, 3, 11));
}

#[test]
fn a_daemon_that_talks_nonsense_is_dropped_and_tried_again() {
    let daemon = FakeDaemon::new();
    let rig = Rig::new(&daemon.options);
    let entry = rig.compile(|b| return_int(b, 7));
    let mut liar = daemon.accept();
    liar.stream.write_all(&[0xFF; 64]).unwrap();
    assert_eq!(daemon.accept().attach.instance, liar.attach.instance);
    assert_eq!(rig.run(entry, &mut []), 7);
}

#[test]
fn off_patches_the_code_and_ends_compiling_even_from_a_later_daemon() {
    let daemon = FakeDaemon::new();
    let rig = Rig::new(&daemon.options);
    let entry = rig.compile(|b| return_int(b, 7));
    // An unknown tag, and a switch that this version does not have.
    let mut bytes = vec![0xE7, 3, 1, 0, 0, 0, 42];
    Message::Switch(Switches(Switches::OFF.0 | 1 << 40)).encode_to(&mut bytes);
    let mut peer = daemon.accept();
    peer.stream.write_all(&bytes).unwrap();

    wait_until("the code is patched", || rig.agent.stats().invalidations == 1);
    assert_eq!(rig.run(entry, &mut []), EXITED);
    assert_eq!(rig.vm.cold_count(), None);
    assert!((0..100).all(|_| rig.tick() == Tick::Rest(2)));
}

#[test]
fn a_vm_without_a_daemon_has_the_same_metrics() {
    let rig = Rig::new("sync,threshold=2,service=a\"b");
    deopt(&rig, 2);
    let user = jitd_proto::user_name(rustix::process::geteuid().as_raw());
    let labels = format!(r#"service="a\"b",user="{user}",vm="unknown""#);
    let text = rig.agent.metrics();
    for line in [
        format!("jitd_agents{{{labels}}} 1"),
        format!("jitd_compiles_total{{{labels}}} 1"),
        format!("jitd_deopts_total{{reason=\"interrupt\",{labels}}} 2"),
        format!("jitd_code_bytes{{{labels}}} {}", rig.agent.stats().code_bytes),
        format!("jitd_compile_duration_seconds_count{{phase=\"emit\",{labels}}} 1"),
    ] {
        assert!(text.lines().any(|found| found == line), "no {line} in\n{text}");
    }
}
