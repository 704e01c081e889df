//! Frames, their slots, and the walk over their instructions.

use super::*;
use crate::exit::JITD_MAX_FRAMES;
use crate::exit::JitdFrameState;
use crate::flow::JitdFlow;
use crate::function::JitdFunction;
use crate::terms;
use jitd_agent::Inlining;
use jitd_agent::build::{FrameSpec, Storage};
use jitd_agent::ir::{KindSet, Slot};
use std::ffi::c_void;
use std::rc::Rc;

/// A frame to translate.
#[repr(C)]
pub struct JitdFrame {
    size: usize,
    function: *const JitdFunction,
    flow: *const JitdFlow,
    /// For an inlined frame: the slot of its caller that becomes its slot 0.
    base: u32,
    /// Where it starts. With zero, the unit's own frame starts at the unit's entry.
    pc: u32,
    /// The kinds that a slot in memory can hold. Zero is all.
    slot_kinds: u32,
    /// The alias class through which other code reaches shared slots.
    shared_class: u32,
    /// For jitd_translate: interprets one instruction, as its general case. It returns the next pc, or else a
    /// negative number that the unit returns at once. It may do anything but move the slots or return from the
    /// frame. Without it, the general case is an exit.
    interpret: Option<
        extern "C" fn(context: *mut c_void, slots: *mut c_void, token: usize, pc: u32) -> i64,
    >,
}

/// # Safety
///
/// It comes from C.
unsafe fn read_frame(b: &Request, frame: *const JitdFrame) -> Result<FrameSpec> {
    if b.depth() + 1 >= JITD_MAX_FRAMES {
        return Err(format!(
            "a unit has at most {JITD_MAX_FRAMES} frames at once; ask jitd_should_inline first"
        ));
    }
    // SAFETY: C passes such a struct, with live handles.
    let (function, flow, frame) =
        unsafe { read_sized(frame).map(|it| (it.function.as_ref(), it.flow.as_ref(), it)) }?;
    let mut spec = FrameSpec::new(&given(function, "function")?.0, given(flow, "flow")?.analysis())
        .based_at(Slot(frame.base))
        .holding(if frame.slot_kinds == 0 { b.any_kind() } else { KindSet(frame.slot_kinds) })
        .shared_through(terms::alias_class(frame.shared_class)?);
    if frame.pc != 0 {
        spec = spec.starting_at(frame.pc);
    }
    Ok(frame.interpret.into_iter().fold(spec, FrameSpec::interpreted_by))
}

/// Translates a frame, the unit's own or an inlined one, and gives what it passes to jitd_return_value. If it
/// never does, that has an `id` of zero, and the path is dead. `instruction` is called for each pc that control reaches,
/// perhaps more than once. A path that it leaves open goes on at the nearest successor ahead, or else at the only
/// one. In a function that has a profile, code that has not run is an exit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_translate(
    b: JitdBuilder,
    frame: *const JitdFrame,
    instruction: Option<extern "C" fn(data: *mut c_void, b: JitdBuilder, pc: u32)>,
    data: *mut c_void,
) -> JitdValue {
    b.request("jitd_translate", |b| {
        // SAFETY: it comes from C.
        let (frame, instruction) =
            (unsafe { read_frame(b, frame) }?, given(instruction, "callback")?);
        let result = b.translate(frame, |b, pc| lend(b, |b| instruction(data, b, pc)));
        Ok(result.map(Into::into).unwrap_or_default())
    })
}

/// Ends the current path, and the frame of jitd_translate, with a result.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_return_value(b: JitdBuilder, value: JitdValue) {
    b.request("jitd_return_value", |b| value.read(b).map(|value| b.return_value(value)));
}

/// Starts a frame, for a host that takes the instructions itself with jitd_next_instruction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_push_frame(b: JitdBuilder, frame: *const JitdFrame) {
    b.request("jitd_push_frame", |b| {
        // SAFETY: it comes from C.
        unsafe { read_frame(b, frame) }.map(|frame| b.push_frame(frame))
    });
}

/// Moves to the next instruction that some path reaches, if there is one. Each iteration of a loop passes
/// one that `starts_loop`, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_next_instruction(
    b: JitdBuilder,
    pc: Option<&mut u32>,
    starts_loop: Option<&mut bool>,
) -> bool {
    b.build("jitd_next_instruction", |b| {
        let (pc, Some(position)) = (given(pc, "pc")?, b.next_instruction()) else {
            return Ok(false);
        };
        *pc = position.pc;
        starts_loop.into_iter().for_each(|out| *out = position.starts_loop);
        Ok(true)
    })
}

/// Returns to the instruction that made an inlined call. Bind the label of the callee's returns next.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_pop_frame(b: JitdBuilder) {
    b.request("jitd_pop_frame", |b| {
        b.pop_frame();
        Ok(())
    });
}

/// Ends the current instruction, and with it the current path, with an edge to `pc`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_continue_at(b: JitdBuilder, pc: u32) {
    b.just("jitd_continue_at", |b| b.continue_at(pc));
}

/// Says that the current instruction is complete, so that later guards resume at `pc`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_resume_at(b: JitdBuilder, pc: u32) {
    b.just("jitd_resume_at", |b| b.resume_at(pc));
}

/// Captures the frame state now, so that the instruction can set slots and still exit.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_checkpoint(b: JitdBuilder) {
    b.just("jitd_checkpoint", Builder::checkpoint);
}

/// Where the unit enters its function: 0 for a call, or else the head of a loop.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_entry_pc(b: JitdBuilder) -> u32 {
    b.request("jitd_entry_pc", |b| Ok(b.entry_pc()))
}

/// How many frames wait on an inlined call.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_depth(b: JitdBuilder) -> usize {
    b.request("jitd_depth", |b| Ok(b.depth()))
}

/// A frame of the translation, from 0 for the unit's own up to jitd_depth, as an exit here would list it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_frame_state(b: JitdBuilder, index: usize) -> JitdFrameState {
    b.request("jitd_frame_state", |b| {
        b.frames()
            .nth(index)
            .map(Into::into)
            .ok_or(format!("there is no frame {index}; the last is jitd_depth"))
    })
}

/// How much has been built, for an inlining budget.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_size(b: JitdBuilder) -> usize {
    b.just("jitd_size", |b| b.size())
}

/// False if the options forbid inlining.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_may_inline(b: JitdBuilder) -> bool {
    b.request("jitd_may_inline", |b| Ok(b.may_inline()))
}

/// Whether it pays to inline a call of `callee` at the current instruction, by the agent's budget.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_should_inline(b: JitdBuilder, callee: Option<&JitdFunction>) -> bool {
    b.request("jitd_should_inline", |b| {
        Ok(b.should_inline(&given(callee, "function")?.0) == Inlining::Inline)
    })
}

/// The guest value in a slot of the current frame.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_get(b: JitdBuilder, slot: u32) -> JitdValue {
    b.just("jitd_get", |b| b.get(Slot(slot)).into())
}

/// A bare integer or float is boxed. A guard that comes later in the instruction needs jitd_checkpoint first.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set(b: JitdBuilder, slot: u32, value: JitdValue) {
    b.on("jitd_set", value, |b, value| b.set(Slot(slot), value));
}

/// Says that memory has the value of a slot, as after a call that wrote it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_forget(b: JitdBuilder, slot: u32) {
    b.just("jitd_forget", |b| b.forget(Slot(slot)));
}

/// Likewise, for a slot and all above it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_forget_from(b: JitdBuilder, first: u32) {
    b.just("jitd_forget_from", |b| b.forget_from(Slot(first)));
}

/// Puts `better`, which equals `value` on this path, in each slot that holds `value`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_refine(b: JitdBuilder, value: JitdValue, better: JitdValue) {
    b.build("jitd_refine", |b| {
        b.refine(value.read(b)?, better.read(b)?);
        Ok(())
    });
}

/// Stores the slots of all frames that memory lacks.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_write_out(b: JitdBuilder) {
    b.just("jitd_write_out", Builder::write_out);
}

/// The address of a slot of the current frame. Its value is there only after jitd_write_out, or in a call that
/// can see frames.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_slot_address(b: JitdBuilder, slot: u32) -> JitdValue {
    b.just("jitd_slot_address", |b| b.slot_address(Slot(slot)).into())
}

/// The address of slot 0 of the unit's own frame. It starts as the unit's argument.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_frame_base(b: JitdBuilder) -> JitdValue {
    b.just("jitd_frame_base", |b| b.frame_base().into())
}

/// Says where the frames are, at the start and after a call that may have moved them.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set_frame_base(b: JitdBuilder, base: JitdValue) {
    b.on("jitd_set_frame_base", base, Builder::set_frame_base);
}

/// Sets the word that exits hand to the host with the current frame, from now on.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set_note(b: JitdBuilder, note: u32) {
    b.just("jitd_set_note", |b| b.set_note(note));
}

/// For a host that takes the instructions itself: has dead slots given a harmless value wherever a collector may
/// look, as jitd_translate does. Call it first.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_clear_dead_slots(b: JitdBuilder) {
    b.just("jitd_clear_dead_slots", Builder::clear_dead_slots);
}

/// Puts a patchpoint in each loop, as is needed if another thread may invalidate. Call it first.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_patch_loops(b: JitdBuilder) {
    b.just("jitd_patch_loops", Builder::patch_loops);
}

/// Has innermost loops that span up to so many pcs peeled, in place of 48.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_peel_loops_up_to(b: JitdBuilder, instructions: u32) {
    b.just("jitd_peel_loops_up_to", |b| b.peel_loops_up_to(instructions));
}

struct Stored {
    visible: u32,
    store: extern "C" fn(*mut c_void, JitdBuilder, u32, JitdValue),
    data: *mut c_void,
}

impl Storage for Stored {
    fn is_visible(&self, slot: Slot) -> bool {
        slot.0 < self.visible
    }

    fn store(&self, builder: &mut Builder, slot: Slot, value: Value) {
        lend_builder(builder, |b| (self.store)(self.data, b, slot.0, value.into()));
    }
}

/// For a frame whose memory is no array of values. Its slots are never loaded. A callee can see the first
/// `visible`, which `store` writes to JITD_FRAME; any other reaches the host only at an exit. `data` must last
/// until the translation ends.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set_storage(
    b: JitdBuilder,
    visible: u32,
    store: Option<extern "C" fn(data: *mut c_void, b: JitdBuilder, slot: u32, value: JitdValue)>,
    data: *mut c_void,
) {
    b.build("jitd_set_storage", |b| {
        given(store, "callback")
            .map(|store| b.set_storage(Rc::new(Stored { visible, store, data })))
    });
}
