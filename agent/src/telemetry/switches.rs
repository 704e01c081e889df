//! The options that the daemon can turn on while a process runs: `off`, `perf-map` and `log`.
//!
//! They are bits of a gauge in the counter page, so the daemon sees them too. None is ever turned off.

use super::export;
use crate::code::assumptions::Assumption;
use crate::code::cache::CodeCache;
use jitd_proto::counters::Gauge;
use jitd_proto::message::Switches;
use std::sync::atomic::Ordering::SeqCst;

/// Turns on those that the process has asked for itself.
pub(super) fn apply_options(code: &CodeCache) {
    let options = &code.context.options;
    let switches = [
        (options.off, Switches::OFF),
        (options.perf_map, Switches::PERF_MAP),
        (options.log.is_some(), Switches::LOG),
    ];
    for (_, switch) in switches.into_iter().filter(|&(is_on, _)| is_on) {
        turn_on(code, switch);
    }
}

/// No unit can miss a switch, since each depends on [`Assumption::JIT_IS_ON`] before it looks at one.
pub(super) fn turn_on(code: &CodeCache, wanted: Switches) {
    let known = Switches::NAMED.iter().fold(0, |all, (_, switch)| all | switch.0);
    let before = code.context.counters.gauge(Gauge::Switches).fetch_or(wanted.0 & known, SeqCst);
    let new = Switches(wanted.0 & !before);
    if new.contains(Switches::PERF_MAP) {
        code.for_each(|installed| export::to_perf_map(&code.context, installed));
    }
    if new.contains(Switches::OFF) {
        code.invalidate(Assumption::JIT_IS_ON, &|| "the JIT was switched off".into());
    }
}
