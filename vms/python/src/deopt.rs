//! Deoptimization: rebuilds the interpreter's frames at a side exit, and learns from the exit.
//!
//! The agent decodes the exit's snapshot, and has [`ObjectMaker`] materialize its virtual objects. Then
//! [`Host::exit`] writes the slots to the unit's own frame, and pushes a frame for each inlined call.
//!
//! No guest code runs here, since the frames are incomplete. The unit returns a status, and
//! `csrc/runner.c` then runs any finalizers and has the interpreter finish the frames.

use crate::cpython::{Frame, Layout, Object, Thread, runtime};
use crate::jit::{FrameNote, HEADER, Jit, Record, Seen, Site, with_jit};
use crate::{abi, explain};
use jitd_agent::ir::Reason::{self, *};
use jitd_agent::{
    Entry, Exit, ExitFrame, Explanation, Function, GuestValue, Host, ObjectMaker, Outcome,
    ProfileCause, Vm,
};
use pyo3::ffi;

pub struct PythonHost;

/// # Safety
///
/// `token` is one of the exiting unit's, which keeps each layout.
unsafe fn layout_at<'a>(token: usize) -> &'a Layout {
    // SAFETY: the caller's promise.
    unsafe { &*(token as *const Layout) }
}

impl Host for PythonHost {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        let thread = Thread::current();
        thread.unlink_inlined_frames();
        // With no note, the unit has exited in its prologue, and the frame is still as it came.
        let has_changed_frame = exit.frames().next().is_some_and(|root| root.note != 0);
        let Some(root) = thread.frame().filter(|_| has_changed_frame) else {
            return Outcome::Leave(abi::DECLINED as u64);
        };
        // SAFETY: the unit ran the current frame, made room for those that it inlined, and kept their
        // code and values alive. The references that it owned are ours to release.
        unsafe {
            rebuild_frames(thread, root, exit);
            if exit.reason() == Memory {
                runtime::jitd_make_retry_safe();
            }
            for value in exit.counts() {
                runtime::jitd_release_or_defer(value.payload as usize);
            }
            if let Some(jit) = Jit::get() {
                learn(jit, thread, exit);
            }
        }
        let is_interrupt = exit.reason() == Interrupt;
        Outcome::Leave(if is_interrupt { abi::INTERRUPTED } else { abi::EXITED } as u64)
    }

    fn explain(&self, exit: &Exit) -> Explanation {
        explain::explain(exit)
    }

    fn name_classes(&self, exit: &Exit, _: usize) -> Option<[String; 2]> {
        with_jit(|jit| explain::name_classes(jit, exit))
    }

    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        Some(self)
    }

    fn profile_inherited(&self, _: &Vm, function: &Function) {
        // SAFETY: a function that is retired inherits nothing.
        let record = unsafe { Record::of(function) };
        if let Some(analysis) = record.analysis() {
            with_jit(|jit| jit.adopt_inherited_profile(record, analysis));
        }
    }

    fn call_entry_changed(&self, function: &Function, entry: Option<Entry>) {
        // SAFETY: a function that is retired has no entries.
        let record = unsafe { Record::of(function) };
        record.entry.set(entry.map_or(runtime::jitd_decline as *const () as usize, Entry::address));
    }
}

impl ObjectMaker for PythonHost {
    fn allocate(&self, _: &Exit, shape: usize, field: &dyn Fn(usize) -> GuestValue) -> u64 {
        // SAFETY: the agent passes a virtual object's token and fields, and the GIL is held.
        unsafe {
            // An allocation that fails at first would replace the exception that caused the exit.
            let pending = ffi::PyErr_GetRaisedException();
            let object = layout_at(shape).allocate(|index| field(index).payload as usize);
            ffi::PyErr_SetRaisedException(pending);
            object as u64
        }
    }

    fn fill(&self, _: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue) {
        // SAFETY: as above, with what that allocated.
        unsafe { layout_at(shape).fill(object as usize, |index| field(index).payload as usize) }
    }
}

unsafe fn rebuild_frames(thread: Thread, root: Frame, exit: &Exit) {
    let (mut states, mut caller) = (exit.frames().peekable(), None);
    while let Some(state) = states.next() {
        // SAFETY: the caller's promise.
        unsafe {
            let (record, note) =
                (Record::of(state.function), FrameNote::from_bits_retain(state.note));
            let (code, Some(analysis)) = (record.code, record.analysis()) else { return };
            let generator = state.slots().find(|it| it.0 == HEADER && code.is_generator());
            let frame = match (caller, generator) {
                (None, _) => root,
                (_, Some((_, generator))) => runtime::jitd_link_fused(generator.payload as usize),
                _ => thread.push_frame(code),
            };
            let i = analysis.bytecode.at(state.pc);
            write_slots(frame, &state, record, caller);

            let callee_base = states.peek().map(|callee| callee.base.0 - state.base.0);
            let top = callee_base.map_or(code.locals() + i.depth, |base| base - 1);
            let first = match caller {
                None if note.contains(FrameNote::REAL_FRAME) => code.locals(),
                None => record.readonly_parameters.get(),
                Some(_) => 0,
            };
            let places = (first..top).map(Frame::place);
            for offset in [abi::FRAME_CODE, abi::FRAME_FUNCTION].into_iter().chain(places) {
                frame.own_at(offset);
            }
            frame.set_top(top);
            if callee_base.is_some() {
                frame.set_position(i.offset, note.return_offset(i.end - i.offset));
            } else if thread.exception().is_none() {
                // With an exception, the frame stays at the instruction that raised.
                frame.set_position(i.start, 0);
                let (blamed, pc) = exit.blame();
                if note.contains(FrameNote::AFTER_CLAUSE) {
                    runtime::jitd_last_instruction = code.address_of_unit(i.start - 1);
                } else if blamed.token() == record.address()
                    && matches!(exit.reason(), Collect | Watched | Invalidated | Forced)
                {
                    runtime::jitd_last_instruction =
                        code.address_of_unit(analysis.bytecode.at(pc).offset);
                }
            }
            caller = Some(frame);
        }
    }
}

unsafe fn write_slots(frame: Frame, state: &ExitFrame, record: &Record, caller: Option<Frame>) {
    for (slot, value) in state.slots() {
        // SAFETY: the frame has a place for each slot, and the header's value is its function.
        unsafe {
            if slot != HEADER {
                frame.borrow_at(slot.0 - 1, value.payload as usize);
            } else if let Some((function, caller)) =
                Object::at(value.payload as usize).and_then(Object::as_function).zip(caller)
            {
                frame.write_header(record.code, function, caller);
            }
        }
    }
}

/// Has the interpreter profile what a guard missed, and recompiles for other exits that keep coming.
unsafe fn learn(jit: &Jit, thread: Thread, exit: &Exit) {
    let frames = thread.frames();
    for (depth, (state, frame)) in exit.frames().rev().zip(frames).enumerate() {
        // SAFETY: the frame owns a reference to its code.
        let record = unsafe { Record::of(state.function) };
        let Some(analysis) = record.analysis() else { continue };
        let (blamed, pc) = exit.blame();
        let blame = (depth == 0 && blamed.token() == record.address()).then_some(pc);
        let raises = |pc| {
            thread.exception().is_some()
                || (state.pc == pc && analysis.bytecode.at(pc).always_raises())
        };
        match (exit.reason(), blame) {
            // An instruction that has never run still has its event, so the profiler will see it.
            (Unreached, _) => {}
            (reason, _) if reason.is_failed_speculation() => {
                let exits = blame.map(|pc| count_exit(&jit.vm, analysis.site(pc), reason));
                record.profile(exits.map_or(ProfileCause::Bystander, ProfileCause::FailedGuard));
            }
            (Collect, Some(pc)) if jit.vm.count_deopt(&analysis.function) => {
                jit.force_recompile(record, false, Some((pc, Seen::FINALIZES)))
            }
            (Watched, Some(pc)) if raises(pc) => {
                let is_habit = jit.vm.count_exception(&analysis.function);
                if is_habit {
                    jit.force_recompile(record, true, Some((pc, Seen::RAISES)));
                }
            }
            (Watched, _)
                if frame.frame_object().is_some() && jit.vm.count_deopt(&analysis.function) =>
            {
                jit.force_recompile(record, true, None)
            }
            _ => {}
        }
    }
}

/// Returns the site's exits so far. If profiling has not found their cause, it gets its general case.
fn count_exit(vm: &Vm, site: Site, reason: Reason) -> u32 {
    let exits = site.note_exit();
    let is_unexplained = match reason {
        Range => !site.saw(Seen::WIDE),
        Bounds => !site.saw(Seen::NEGATIVE_INDEX),
        _ => reason == Override,
    };
    site.note_if(vm.is_common_case(exits) && is_unexplained, Seen::UNUSUAL);
    exits
}
