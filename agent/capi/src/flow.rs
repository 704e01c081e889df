//! Flows: a host's description of a function's bytecode.

use crate::boundary::*;
use jitd_agent::build::{Flow, Step};
use jitd_agent::ir::Slot;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

const MAX_INSTRUCTIONS: u32 = 1 << 24;
const MAX_SLOTS: u32 = 1 << 16;

/// What each instruction of a function does to its slots, and where it goes. It is analysed when it is
/// first used, and cannot be added to afterwards.
pub struct JitdFlow {
    steps: RefCell<Vec<Step>>,
    analysis: OnceCell<Rc<Flow>>,
}

impl JitdFlow {
    pub fn analysis(&self) -> &Rc<Flow> {
        self.analysis.get_or_init(|| Flow::new(&self.steps.take()).into())
    }
}

pub fn checked_length(count: u32) -> Result<usize> {
    let fits = (1..=MAX_INSTRUCTIONS).contains(&count);
    fits.then_some(count as usize)
        .ok_or(format!("a function has 1 to {MAX_INSTRUCTIONS} instructions"))
}

fn change(flow: Option<&JitdFlow>, pc: u32, edit: impl FnOnce(&mut Step) -> Result<()>) -> bool {
    guard(|| {
        let mut steps = given(flow, "flow")?.steps.borrow_mut();
        let step = steps
            .get_mut(pc as usize)
            .ok_or(format!("the flow has no pc {pc}, or has been used; describe all instructions before the first translation"))?;
        edit(step).map(|()| true)
    })
}

/// At first each instruction touches no slot and goes nowhere, as a return does. A pc may be an offset in bytes, with
/// nothing said of the pcs in between.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_new(instruction_count: u32) -> Option<Box<JitdFlow>> {
    guard(|| {
        let count = checked_length(instruction_count)?;
        allocate(count, || JitdFlow {
            steps: vec![Step::new(); count].into(),
            analysis: OnceCell::new(),
        })
    })
}

/// It may be freed once no translation is using it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_free(flow: Option<Box<JitdFlow>>) {
    free(flow);
}

/// What an instruction does to a slot.
#[derive(strum::FromRepr)]
#[repr(C)]
pub enum JitdRole {
    /// It reads the slot, or the guest language keeps that alive here.
    JITD_READS,
    /// The old value is gone afterwards, on every path.
    JITD_WRITES,
    /// It writes the slot on some paths only.
    JITD_MAY_WRITE,
    /// Other code can reach the slot through a pointer afterwards, so it stays in memory.
    JITD_SHARES,
    /// It no longer can.
    JITD_UNSHARES,
}

/// Gives `count` slots from `first` on a JitdRole in an instruction. A frame has at most 65,536.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_add_slots(
    flow: Option<&JitdFlow>,
    pc: u32,
    role: u32,
    first: u32,
    count: u32,
) -> bool {
    change(flow, pc, |step| {
        let slots =
            match JitdRole::from_repr(role as usize).ok_or(format!("{role} is no JitdRole"))? {
                JitdRole::JITD_READS => &mut step.reads,
                JitdRole::JITD_WRITES => &mut step.writes,
                JitdRole::JITD_MAY_WRITE => &mut step.may_write,
                JitdRole::JITD_SHARES => &mut step.shares,
                JitdRole::JITD_UNSHARES => &mut step.unshares,
            };
        let end = first.checked_add(count).filter(|&end| end <= MAX_SLOTS);
        slots.insert_range(
            Slot(first)..Slot(end.ok_or(format!("a frame has at most {MAX_SLOTS} slots"))?),
        );
        Ok(())
    })
}

/// Says that `successor` may come after the instruction at `pc`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_add_successor(
    flow: Option<&JitdFlow>,
    pc: u32,
    successor: u32,
) -> bool {
    change(flow, pc, |step| {
        *step = std::mem::take(step).going_to([successor]);
        Ok(())
    })
}

/// Says that an instruction usually needs the frame in memory.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_set_calls(flow: Option<&JitdFlow>, pc: u32) -> bool {
    change(flow, pc, |step| {
        step.calls = true;
        Ok(())
    })
}

/// Whether a slot's value matters before the instruction at `pc`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_flow_is_live(flow: Option<&JitdFlow>, pc: u32, slot: u32) -> bool {
    with(flow, |flow| flow.analysis().live(pc).contains(Slot(slot)))
}
