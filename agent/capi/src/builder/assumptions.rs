//! Assumptions: facts that the code does not test, and whose change invalidates it.

use super::*;
use crate::agent::JitdAgent;
use crate::terms::terms;
use crate::vm::JitdVm;
use jitd_agent::{Assumption, Fallback, Watchpoint};

/// Makes the code depend on an assumption, which the two words name. Call it before reading the value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_assume(b: JitdBuilder, subject: usize, property: usize) {
    b.request("jitd_assume", |b| {
        b.assume(Assumption::new(subject, property));
        Ok(())
    });
}

/// Patches all code that has made an assumption, and returns once all cores see that. Running frames
/// leave at their next patchpoint. `cause` is for the log.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_invalidate(
    agent: Option<&JitdAgent>,
    subject: usize,
    property: usize,
    cause: JitdText,
) {
    with(agent, |agent| agent.0.invalidate(Assumption::new(subject, property), || cause.read()));
}

/// Counts how often something that code assumes has changed of late. Keep one beside each such thing.
pub struct JitdWatchpoint(Watchpoint);

/// What code has to do if it may not assume. The more that costs, the more changes a watch is worth.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdFallback {
    /// A load from a known address.
    JITD_FALLBACK_LOAD,
    /// A search, as of a hash table.
    JITD_FALLBACK_LOOKUP,
    JITD_FALLBACK_GENERAL_CASE,
}

terms!(JitdFallback => Fallback {
    JITD_FALLBACK_LOAD => Load,
    JITD_FALLBACK_LOOKUP => Lookup,
    JITD_FALLBACK_GENERAL_CASE => GeneralCase,
});

/// One that has seen no change.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_watchpoint_new() -> Option<Box<JitdWatchpoint>> {
    guard(|| allocate(1, || JitdWatchpoint(Watchpoint::default())))
}

/// Code that has watched it may outlive it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_watchpoint_free(watchpoint: Option<Box<JitdWatchpoint>>) {
    free(watchpoint);
}

/// Like jitd_assume, but it returns false and assumes nothing while the thing keeps changing. `fallback` is a JitdFallback.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_watch(
    b: JitdBuilder,
    watchpoint: Option<&JitdWatchpoint>,
    subject: usize,
    property: usize,
    fallback: u32,
) -> bool {
    b.request("jitd_watch", |b| {
        let (watchpoint, fallback) =
            (given(watchpoint, "watchpoint")?, JitdFallback::read(fallback)?);
        Ok(b.watch(&watchpoint.0, Assumption::new(subject, property), fallback))
    })
}

/// Like jitd_agent_invalidate, and counts the change. It is quick while no code watches.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_fire(
    vm: Option<&JitdVm>,
    watchpoint: Option<&JitdWatchpoint>,
    subject: usize,
    property: usize,
    cause: JitdText,
) {
    with(vm.zip(watchpoint), |(vm, it)| {
        vm.0.fire(&it.0, Assumption::new(subject, property), || cause.read())
    });
}
