//! The options that the daemon can change while a process runs: `off`, `on`, `perf-map` and `log`.
//!
//! They are bits of a gauge in the counter page, so the daemon sees them too.

use super::export;
use crate::code::assumptions::Assumption;
use crate::code::cache::CodeCache;
use jitd_proto::counters::Gauge;
use jitd_proto::message::Switches;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

pub(crate) struct Switchboard {
    code: Arc<CodeCache>,
    /// What the host wants called when the JIT is switched on.
    pub on_switch_on: OnceLock<fn()>,
}

impl Switchboard {
    /// Turns on those that the process has asked for itself.
    pub fn new(code: Arc<CodeCache>) -> Switchboard {
        let options = &code.context.options;
        let asked = [
            (options.off, Switches::OFF),
            (options.perf_map, Switches::PERF_MAP),
            (options.log.is_some(), Switches::LOG),
        ];
        let board = Switchboard { code, on_switch_on: OnceLock::new() };
        for (_, switch) in asked.into_iter().filter(|&(is_on, _)| is_on) {
            board.change(switch);
        }
        board
    }

    /// No unit can miss a switch, since each depends on [`Assumption::JIT_IS_ON`] before it looks at one.
    pub fn change(&self, wanted: Switches) {
        let (code, known) =
            (&self.code, Switches::NAMED.iter().fold(0, |all, (_, switch)| all | switch.0));
        let change = |before| Switches(before).changed_by(Switches(wanted.0 & known));
        let before =
            code.context.counters.gauge(Gauge::Switches).update(SeqCst, SeqCst, |it| change(it).0);
        let new = Switches(change(before).0 & !before);
        if new.contains(Switches::PERF_MAP) {
            code.for_each(|installed| export::to_perf_map(&code.context, installed));
        }
        if new.contains(Switches::OFF) {
            code.invalidate(Assumption::JIT_IS_ON, &|| "the JIT was switched off".into());
        }
        if new.contains(Switches::ON)
            && let Some(tell_host) = self.on_switch_on.get()
        {
            tell_host();
        }
    }
}
