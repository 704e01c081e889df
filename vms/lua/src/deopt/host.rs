//! The agent's callbacks, of which `exit` rebuilds Lua's frames.

use super::materialize::Template;
use super::note::{Note, Top};
use crate::abi::{self, TValue};
use crate::bytecode::Opcode;
use crate::heap::{Frame, Object, Proto, Thread};
use crate::state::FunctionRecord;
use jitd_agent::ir::{Reason, Slot};
use jitd_agent::{Entry, Exit, Function, GuestValue, Host, ObjectMaker, Outcome, Vm};

pub struct LuaHost;

impl Host for LuaHost {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        // SAFETY: compiled code is entered with its thread as the context.
        let thread = unsafe { Thread::at(exit.context()) };
        thread.count_instructions(exit.tally());
        let (root, root_end) = (thread.frame(), thread.frame().end());
        let Some(innermost) = rebuild_frames(thread, exit) else {
            return leave(thread, root, abi::NO_MEMORY);
        };
        match exit.reason() {
            Reason::Collect => {
                let own_end = root.slot_at(root.end());
                root.set_end(root_end);
                if let Some(resume) = collect(thread, innermost, exit) {
                    thread.set_frame(root);
                    thread.count_instructions(-exit.tally());
                    return resume;
                }
                root.set_end(root.place(own_end));
            }
            Reason::Stack => reserve_stack(thread, root, innermost),
            Reason::Type => record_entry_kinds(innermost, exit),
            _ => {}
        }
        hide_continuations(thread, innermost, exit);
        if thread.has_hook() && innermost.previous_pc().is_none() && !innermost.proto().is_vararg()
        {
            innermost.mark_resumed();
        }
        leave(thread, root, abi::RESUME)
    }

    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        Some(self)
    }

    fn profile_inherited(&self, _: &Vm, function: &Function) {
        if let Some(proto) = proto_of(function)
            && let Some(record) = FunctionRecord::of(proto)
        {
            record.inherit_entry_kinds(proto);
        }
    }

    fn call_entry_changed(&self, function: &Function, entry: Option<Entry>) {
        if let Some(proto) = proto_of(function) {
            let uncompiled = abi::luaJ_uncompiled as *const () as usize;
            proto.set_entry(entry.map_or(uncompiled, Entry::address));
        }
    }
}

impl ObjectMaker for LuaHost {
    fn allocate(&self, exit: &Exit, shape: usize, _: &dyn Fn(usize) -> GuestValue) -> u64 {
        // SAFETY: the context is the thread, and each token is a template that the unit keeps.
        unsafe { Template::at(shape).allocate(Thread::at(exit.context())) }
    }

    fn fill(&self, exit: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue) {
        // SAFETY: as above, and the agent passes what that template allocated.
        unsafe { Template::at(shape).fill(Thread::at(exit.context()), object, field) }
    }
}

/// Tells C too if it has the rest of an inlined `pcall` to protect.
fn leave(thread: Thread, root: Frame, code: i64) -> Outcome {
    let is_in_pcall = thread.frame().and_callers().take_while(|&it| it != root).any(Frame::is_c);
    Outcome::Leave((code + if is_in_pcall { abi::IN_PCALL } else { 0 }) as u64)
}

fn proto_of(function: &Function) -> Option<Proto> {
    // SAFETY: the token is the address of a `Proto`, and the agent reports nothing of a dead one.
    unsafe { Object::at(function.token()) }?.as_proto()
}

/// Writes back the slots and pushes the inlined frames, and returns the innermost. It gives none if
/// there is no memory for a `CallInfo`, where stock Lua would have failed at the call.
fn rebuild_frames(thread: Thread, exit: &Exit) -> Option<Frame> {
    let root = thread.frame();
    for frame in exit.frames() {
        frame.slots().for_each(|(slot, value)| root.set(frame.base + slot.0, value));
    }
    let last = exit.frames().next_back()?;
    let present = || exit.frames().filter(|frame| !Note::from(frame.note).has_tail_called);
    let end_of =
        |base: Slot| root.get(base).as_closure().map(|closure| base + closure.proto().end_slot().0);
    match Note::from(last.note).top {
        Top::Dynamic => {}
        // The arguments of a vararg function end at the top.
        Top::Unused if last.pc == 0 && root.proto().is_vararg() && last.base == Slot(0) => {}
        Top::At(slot) => thread.set_top(root.place(last.base + slot.0)),
        Top::Unused => thread.set_top(root.place(end_of(present().next_back()?.base)?)),
    }

    let mut rebuilt = None;
    for state in present() {
        let note = Note::from(state.note);
        let end = root.place(end_of(state.base)?);
        let frame = match rebuilt {
            Some(caller) => push_inlined_frame(thread, caller, root.place(state.base), end, note)?,
            None => root,
        };
        frame.set_end(end);
        let waiting = || frame.proto().instruction(state.pc).calling_pc() + 1;
        frame.set_next_pc(if state.base == last.base { state.pc } else { waiting() });
        // The interpreter then records whatever the speculation missed.
        frame.set_profiled(exit.reason().is_failed_speculation());
        if note.is_tail_called {
            frame.mark_tail_called();
        }
        if note.is_metamethod {
            frame.mark_metamethod();
        }
        rebuilt = Some(frame);
    }
    if let note @ Note { has_tail_called: true, is_metamethod: true, .. } = Note::from(last.note) {
        // The metamethod ended with a tail call, which has returned.
        thread.finish_instruction(
            root.place(Slot(last.base.0 - note.vararg_shift) + note.results as u32),
        );
    }
    rebuilt
}

fn push_inlined_frame(
    thread: Thread,
    caller: Frame,
    function: *mut TValue,
    end: *mut TValue,
    note: Note,
) -> Option<Frame> {
    if note.pcall_distance != 0 {
        let results = caller.proto().instruction(caller.previous_pc()?).c() as i32 - 1;
        let distance = (note.vararg_shift + note.pcall_distance) as usize;
        let pcall = thread.push_frame(function.wrapping_sub(distance), results)?;
        pcall.set_end(end);
        pcall.mark_c();
    }
    let frame = thread.push_frame(function, note.results)?;
    frame.set_extra_argument_count(note.extra_argument_count(frame.proto().parameter_count()));
    Some(frame)
}

/// Keeps hooks from seeing an instruction that the interpreter runs as a part of the one before:
/// the test after an iterator's call, and the return after a tail call to C.
fn hide_continuations(thread: Thread, innermost: Frame, exit: &Exit) {
    let notes = exit.frames().rev().map(|state| Note::from(state.note));
    let frames = innermost.and_callers().filter(|frame| !frame.is_c());
    for (note, frame) in notes.filter(|note| !note.has_tail_called).zip(frames) {
        let previous = frame.previous_pc().map(|pc| frame.proto().instruction(pc).op);
        if note.is_partly_run || matches!(previous, Some(Opcode::TForCall | Opcode::TailCall)) {
            frame.hide_next_instruction();
            thread.note_hidden_instruction();
        }
    }
}

/// Collects after an instruction that has allocated, and lets the code go on if it can.
fn collect(thread: Thread, frame: Frame, exit: &Exit) -> Option<Outcome> {
    let (i, top) = (frame.proto().instruction(exit.blame().1), frame.slot_at(thread.top()));
    let has_open_results =
        exit.frames().next_back().is_some_and(|state| Note::from(state.note).top != Top::Unused);
    // The registers past its results are dead.
    if !has_open_results {
        let results = if i.op == Opcode::Call { i.c().saturating_sub(1) } else { 1 };
        thread.set_top(frame.place(i.ra() + results));
    }
    let undisturbed = thread.collect();
    thread.set_top(frame.place(top));
    exit.resume().filter(|_| undisturbed && !thread.is_traced())
}

/// Grows the stack by what the unit needs and no more, since there may be a million coroutines.
fn reserve_stack(thread: Thread, root: Frame, innermost: Frame) {
    // Count from the top, since a vararg function's frame will start past its arguments.
    let slots = innermost.slot_at(thread.top()).0 + root.proto().slots_needed();
    // Growing with the depth keeps the exits of a deep recursion few.
    thread.reserve_stack(slots, abi::SPARE_FRAMES + thread.slots_in_use() / 32);
}

fn record_entry_kinds(frame: Frame, exit: &Exit) {
    let pc = exit.frames().next_back().map_or(0, |state| state.pc);
    if let Some(record) = FunctionRecord::of(frame.proto()).filter(|record| record.is_entry(pc)) {
        record.record_entry(frame, pc);
    }
}
