//! The JIT's record of a warm function, which its `Proto` owns: the profile, and facts about its
//! code.

use crate::heap::{Frame, Proto};
use crate::schema::value_kinds;
use jitd_agent::build::Flow;
use jitd_agent::ir::{Kind, KindSet, Pc, Slot};
use jitd_agent::{Function, FunctionInfo, SiteProfile};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub struct FunctionRecord {
    pub function: Function,
    /// A weak handle to a closure of the function, which matters while there is only one.
    pub closure: Cell<usize>,
    flow: OnceCell<Rc<Flow>>,
    /// The kinds that each slot has had at each entry.
    entry_kinds: RefCell<FxHashMap<Pc, Vec<KindSet>>>,
}

impl FunctionRecord {
    /// The record lives as long as the `Proto`, and so at least as long as the handle is valid.
    pub fn of<'a>(proto: Proto) -> Option<&'a FunctionRecord> {
        // SAFETY: only `attach` sets the pointer, and only `detach` frees it.
        unsafe { proto.jit_data().cast::<FunctionRecord>().as_ref() }
    }

    /// The JIT must hear when `proto` is freed, and then call [`FunctionRecord::detach`].
    pub fn attach<'a>(proto: Proto, name: String) -> &'a FunctionRecord {
        let (file, line, lines) = (proto.source_name(), proto.first_line(), proto.lines());
        let function =
            Function::new(FunctionInfo::new(proto.address(), name, lines).defined_at(file, line));
        function.postpone(proto.skipped_ticks());
        let (closure, flow, entry_kinds) = Default::default();
        let record = Box::leak(Box::new(FunctionRecord { function, closure, flow, entry_kinds }));
        proto.set_jit_data(std::ptr::from_mut(record).cast());
        record
    }

    pub fn detach(proto: Proto) {
        let record = proto.jit_data().cast::<FunctionRecord>();
        proto.set_jit_data(std::ptr::null_mut());
        if !record.is_null() {
            // SAFETY: `attach` leaked this box, and the pointer to it has just been cleared.
            unsafe { Box::from_raw(record) }.function.retire();
        }
    }

    pub fn site(&self, pc: Pc) -> &SiteProfile {
        &self.function.profile()[pc as usize]
    }

    pub fn flow(&self, proto: Proto) -> Rc<Flow> {
        self.flow.get_or_init(|| Rc::new(crate::flow::analyze(proto))).clone()
    }

    pub fn record_entry(&self, frame: Frame, pc: Pc) {
        let kinds =
            (0..frame.proto().end_slot().0).map(|slot| (Slot(slot), frame.kind(Slot(slot))));
        self.add_entry_kinds(frame.proto(), pc, kinds);
    }

    /// Each new kind is also kept as a mark on the agent's function, so that warm starts save it.
    fn add_entry_kinds(&self, proto: Proto, pc: Pc, kinds: impl IntoIterator<Item = (Slot, Kind)>) {
        let mut entries = self.entry_kinds.borrow_mut();
        let slots =
            entries.entry(pc).or_insert_with(|| vec![KindSet::EMPTY; proto.end_slot().index()]);
        for (slot, kind) in kinds {
            if let Some(seen) = slots.get_mut(slot.index()).filter(|seen| !seen.contains(kind)) {
                *seen = *seen | kind;
                self.function
                    .mark(u64::from(pc) << 16 | u64::from(slot.0) << 8 | u64::from(kind.0));
            }
        }
    }

    pub fn inherit_entry_kinds(&self, proto: Proto) {
        for mark in self.function.marks() {
            let (pc, slot) = (mark >> 16, Slot((mark >> 8) as u8 as u32));
            let kind = value_kinds().iter().find(|kind| kind.0 == mark as u8);
            if let Some(kind) = kind.filter(|_| pc < proto.code().len() as u64) {
                self.add_entry_kinds(proto, pc as Pc, [(slot, kind)]);
            }
        }
    }

    pub fn is_entry(&self, pc: Pc) -> bool {
        self.entry_kinds.borrow().contains_key(&pc)
    }

    pub fn entry_kinds(&self, pc: Pc) -> Vec<KindSet> {
        self.entry_kinds.borrow().get(&pc).cloned().unwrap_or_default()
    }
}
