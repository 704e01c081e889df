//! When code is compiled, and when it no longer is.

use crate::rig::*;
use jitd_agent::ir::Reason;
use jitd_agent::{Assumption, Fallback, Request, Tick, Watchpoint};

/// Calls the function as an interpreter would, and returns the last call's result if it was compiled.
fn call_often(rig: &Rig, calls: u32, build: impl Fn(&mut Request)) -> Option<u64> {
    let mut result = None;
    for _ in 0..calls {
        result = None;
        match rig.tick() {
            Tick::Compile => rig.translate(&build),
            Tick::Enter(entry) => result = Some(rig.run(entry, &mut [])),
            _ => {}
        }
        rig.exits.borrow_mut().clear();
    }
    result
}

#[test]
fn the_threshold_counts_cold_and_profiled_calls() {
    for threshold in [2, 3, 10, 800] {
        let rig = Rig::new(&format!("threshold={threshold}"));
        let warm: Vec<Tick> =
            std::iter::repeat_with(|| rig.tick()).take_while(|&it| it != Tick::Compile).collect();
        assert_eq!(rig.vm.cold_count().unwrap() as usize + warm.len() + 1, threshold);
        assert_eq!(warm.last(), Some(&Tick::Profile));
    }
    assert_eq!(Rig::new("off").vm.cold_count(), None);
}

#[test]
fn a_site_that_keeps_failing_takes_the_generic_path_and_stays_compiled() {
    let rig = Rig::new("sync,threshold=100");
    let last = call_often(&rig, 10_000, |b| match b.may_speculate(Reason::Type) {
        true => b.exit(Reason::Type),
        false => {
            assert!(b.may_speculate(Reason::Range));
            b.continue_at(1);
            b.next_instruction();
            assert!(b.may_speculate(Reason::Type));
            return_int(b, 1);
        }
    });
    assert_eq!((last, rig.agent.stats().compiles), (Some(1), 3));
}

#[test]
fn a_host_that_never_stops_speculating_is_recompiled_ever_more_rarely() {
    let rig = Rig::new(EAGER);
    call_often(&rig, 100_000, |b| b.exit(Reason::Type));
    let early = rig.agent.stats().compiles;
    call_often(&rig, 100_000, |b| b.exit(Reason::Type));
    let stats = rig.agent.stats();
    assert!((3..30).contains(&early) && stats.compiles <= early + 1, "{early}, then {stats:?}");
    assert_eq!(stats.deopts, stats.compiles);
}

#[test]
fn an_exit_that_is_no_failed_speculation_keeps_the_code() {
    let rig = Rig::new(EAGER);
    assert_eq!(call_often(&rig, 100, |b| b.exit(Reason::Interrupt)), Some(EXITED));
    assert_eq!(rig.agent.stats().compiles, 1);
}

#[test]
fn a_translation_that_panics_or_misuses_the_builder_is_tried_once() {
    let broken: [fn(&mut Request); 2] = [|_| panic!("a bug in the host"), |_| {}];
    for build in broken {
        let rig = Rig::new(EAGER);
        assert_eq!(call_often(&rig, 1000, build), None);
        assert_eq!((rig.agent.stats().compiles, rig.agent.stats().compile_failures), (0, 1));
    }
}

#[test]
fn a_unit_that_held_back_speculates_again_once_the_penalty_has_faded() {
    let (rig, watchpoint) = (Rig::new("threshold=2"), Watchpoint::default());
    let assumption = Assumption::new(8, 0);
    let build = |b: &mut Request| {
        let holds_back = !b.watch(&watchpoint, assumption, Fallback::GeneralCase);
        return_int(b, holds_back.into());
    };
    wait_until("the unit holds back", || {
        let result = call_often(&rig, 1, build);
        rig.vm.fire(&watchpoint, assumption, String::new);
        result == Some(1)
    });
    let before = rig.agent.stats();
    wait_until("the unit speculates", || call_often(&rig, 1, build) == Some(0));
    let after = rig.agent.stats();
    assert_eq!(
        (after.compiles - before.compiles, after.invalidations - before.invalidations),
        (1, 1)
    );
}
