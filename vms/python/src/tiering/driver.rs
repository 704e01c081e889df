//! The tick: what happens when the countdown of warm code expires, at a call or at a loop's back edge.

use crate::cpython::{Frame, runtime};
use crate::jit::{Analysis, Jit, Record};
use crate::translate;
use jitd_agent::ir::Pc;
use jitd_agent::{Entry, Tick};
use std::time::Instant;

/// The interpreter runs a function of fewer instructions faster than it can enter its unit.
const SMALLEST_ENTERED: u32 = 30;

impl Jit {
    /// Returns the unit to enter, if there is one. `offset` is zero for a call, or else a loop's header.
    pub fn tick(&self, frame: Frame, offset: u32) -> Option<Entry> {
        let record = self.active_record_of(frame.code())?;
        let may_tick = self.is_enabled.get() && (record.is_counted() || self.earns_profile(record));
        let Some(analysis) = may_tick.then(|| self.analyze(record)).flatten() else {
            record.countdown.set(self.vm.agent().options().threshold.get());
            return None;
        };
        let pc = if offset == 0 { 0 } else { analysis.bytecode.pc_at(offset)? };
        self.update_switch(record, analysis);
        if runtime::jitd_has_greenlets() {
            self.vm.note_hidden_stacks();
        }
        let mut tick = self.vm.tick(&analysis.function, pc);
        if tick == Tick::Compile {
            if !self.counts_all_code() && !self.is_worth_compiling(record, analysis, pc) {
                return None;
            }
            let started = Instant::now();
            self.vm.compile(&analysis.function, pc, |request| {
                translate::unit(self, request, frame, pc)
            });
            record.account.pay(started.elapsed());
            // For the next time that it has no code.
            analysis.unsettle_profile();
            record.set_counted(true);
            record.is_small.set(
                !self.counts_all_code()
                    && analysis.reached.get() < SMALLEST_ENTERED
                    && !analysis.bytecode.has_loop(),
            );
            tick = self.vm.tick(&analysis.function, pc);
        }
        match tick {
            Tick::Enter(entry) => return Some(entry),
            Tick::Profile if analysis.function.has_inherited() && !record.account.has_paid() => {
                record.profile_lightly()
            }
            Tick::Profile => record.profile_for(2),
            Tick::Rest(ticks) => record.countdown.set(ticks),
            _ => {}
        }
        None
    }

    /// If not, the code is left alone until it is sampled enough, or called enough by compiled code.
    fn is_worth_compiling(&self, record: &Record, analysis: &Analysis, pc: Pc) -> bool {
        if pc != 0 && analysis.yields_often(pc) {
            record.is_entry_useless.set(true);
            return false;
        }
        if pc == 0 && !record.code.is_generator() && !analysis.has_profile_of_start() {
            record.profile_for(1);
            return false;
        }
        // The unit for calls will have the loop in it, so one for the loop has to earn its place.
        if analysis.function.was_hot(Some(pc)) && (pc == 0 || !analysis.function.was_hot(Some(0))) {
            return true;
        }
        record.account.set_price(analysis.function.profile(), analysis.reached.get());
        let is_earned =
            record.account.earn_for(self.vm.agent().options().threshold.get(), record.code);
        if !is_earned {
            record.countdown.set(self.vm.agent().options().threshold.get());
            record.set_counted(false);
        }
        is_earned
    }

    /// For code that only compiled callers count.
    fn earns_profile(&self, record: &Record) -> bool {
        let has_begun = record.has_ticked.get();
        record.has_ticked.set(
            has_begun
                || record.account.earn_for(self.vm.agent().options().threshold.get(), record.code),
        );
        record.has_ticked.get()
    }
}
