//! Guards, labels and the ends of paths.

use super::*;
use crate::terms::JitdReason;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::KindSet;

/// A place that paths go forward to. It is bound once, after all have.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdLabel {
    /// Zero is none.
    id: u32,
}

impl From<Label> for JitdLabel {
    fn from(label: Label) -> JitdLabel {
        JitdLabel { id: label.0 as u32 + 1 }
    }
}

impl JitdLabel {
    pub(super) fn read(self, b: &Builder) -> Result<Label> {
        let index = (self.id as usize).checked_sub(1).filter(|&index| index < b.label_count());
        index.map(Label).ok_or_else(|| not_of_this_unit("label", self.id))
    }
}

/// Where control goes when a requirement does not hold: to `label`, or with none, out for `reason`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdOtherwise {
    /// A JitdReason. The interpreter then runs the current instruction from its start.
    reason: u32,
    label: JitdLabel,
    /// The way to the label is rarely taken.
    is_cold: bool,
}

impl JitdOtherwise {
    pub(super) fn read(self, b: &Builder) -> Result<Otherwise> {
        match self.label {
            JitdLabel { id: 0 } => JitdReason::read(self.reason).map(Otherwise::Exit),
            label => {
                label.read(b).map(if self.is_cold { Otherwise::Cold } else { Otherwise::Goto })
            }
        }
    }
}

/// Whether the current instruction may exit for a JitdReason. If not, it must handle every case.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_may_speculate(b: JitdBuilder, reason: u32) -> bool {
    b.request("jitd_may_speculate", |b| Ok(b.may_speculate(JitdReason::read(reason)?)))
}

/// An exit while the instruction may speculate, and after that its general case.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_otherwise(b: JitdBuilder, reason: u32) -> JitdOtherwise {
    b.request("jitd_otherwise", |b| {
        Ok(match b.otherwise(JitdReason::read(reason)?) {
            Otherwise::Cold(label) => JitdOtherwise { reason, label: label.into(), is_cold: true },
            _ => JitdOtherwise { reason, ..Default::default() },
        })
    })
}

/// Where the current instruction goes with whatever its fast paths do not handle, having changed nothing.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_general_case(b: JitdBuilder) -> JitdLabel {
    b.request("jitd_general_case", |b| Ok(b.general_case().into()))
}

/// Ends the current path with a jump to the general case.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_fall_back(b: JitdBuilder) {
    b.request("jitd_fall_back", |b| {
        b.fall_back();
        Ok(())
    });
}

/// For a host that takes the instructions itself. If any path went there, it must emit the general case.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_bind_general_case(b: JitdBuilder) -> bool {
    b.request("jitd_bind_general_case", |b| Ok(b.bind_general_case()))
}

/// Goes on only where the condition holds.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require(b: JitdBuilder, condition: JitdValue, otherwise: JitdOtherwise) {
    b.build("jitd_require", |b| {
        b.require(condition.read(b)?, otherwise.read(b)?);
        Ok(())
    });
}

/// Likewise, and returns `checked` as a bare integer whose users stay below the test. A guest value is unboxed, so
/// the result is its payload.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require_for(
    b: JitdBuilder,
    checked: JitdValue,
    condition: JitdValue,
    otherwise: JitdOtherwise,
) -> JitdValue {
    b.emit("jitd_require_for", |b| {
        Ok(b.require_for(checked.read(b)?, condition.read(b)?, otherwise.read(b)?))
    })
}

/// Goes on only where the address `found`, such as an object's class or a callee, is `expected`. The report of an exit
/// names both, through the VM's `name_target`. Returns `checked`, usually that object, as jitd_require_for does.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require_target(
    b: JitdBuilder,
    checked: JitdValue,
    found: JitdValue,
    expected: JitdValue,
    otherwise: JitdOtherwise,
) -> JitdValue {
    b.emit("jitd_require_target", |b| {
        Ok(b.require_target(
            checked.read(b)?,
            found.read(b)?,
            expected.read(b)?,
            otherwise.read(b)?,
        ))
    })
}

/// Returns the value, narrowed to a set of kinds. The slots that hold it are narrowed too.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require_kind(
    b: JitdBuilder,
    value: JitdValue,
    kinds: u32,
    otherwise: JitdOtherwise,
) -> JitdValue {
    b.emit("jitd_require_kind", |b| {
        Ok(b.require_kind(value.read(b)?, KindSet(kinds), otherwise.read(b)?))
    })
}

/// States what the branches above have proved.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_narrow(b: JitdBuilder, value: JitdValue, kinds: u32) -> JitdValue {
    b.on("jitd_narrow", value, |b, value| b.narrow(value, KindSet(kinds)).into())
}

/// Ends the current path as a failed requirement would.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_give_up(b: JitdBuilder, otherwise: JitdOtherwise) {
    b.build("jitd_give_up", |b| otherwise.read(b).map(|otherwise| b.give_up(otherwise)));
}

/// Hands the frames to the host if the condition holds. Its `exit` may let the code go on.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_pause_if(b: JitdBuilder, condition: JitdValue, reason: u32) {
    b.build("jitd_pause_if", |b| {
        b.pause_if(condition.read(b)?, JitdReason::read(reason)?);
        Ok(())
    });
}

/// False on a dead path.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_reachable(b: JitdBuilder) -> bool {
    b.just("jitd_is_reachable", |b| b.is_reachable())
}

/// A new label.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_label(b: JitdBuilder) -> JitdLabel {
    b.just("jitd_label", |b| b.label().into())
}

/// Ends the current path. Each jump to a label passes as many values.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_goto(b: JitdBuilder, label: JitdLabel, values: JitdValues) {
    b.build("jitd_goto", |b| {
        b.goto(label.read(b)?, &values.read(b)?);
        Ok(())
    });
}

/// Goes on from the paths that went to the label, once the current one has ended, and writes their
/// `count` values. If none did, it returns false, the path is dead, and the values are dummies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_bind(
    b: JitdBuilder,
    label: JitdLabel,
    values: *mut JitdValue,
    count: usize,
) -> bool {
    b.build("jitd_bind", |b| {
        let (merged, dummy) = (b.bind(label.read(b)?), b.argument());
        let found =
            merged.as_deref().unwrap_or_default().iter().copied().chain(std::iter::repeat(dummy));
        // SAFETY: C passes so much room.
        unsafe { fill(values, count, found.take(count).map(Into::into)) };
        match merged.map(|merged| merged.len()) {
            Some(passed) if passed != count => Err(format!(
                "the label has {passed} values, and not {count}; ask for as many as the jumps pass"
            )),
            passed => Ok(passed.is_some()),
        }
    })
}

/// Starts a loop inside one instruction, which changes no slot, and returns its one integer variable.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_start_loop(b: JitdBuilder, initial: JitdValue) -> JitdValue {
    b.on("jitd_start_loop", initial, |builder, initial| {
        let (label, variable) = builder.start_loop(initial);
        if let Some(state) = b.0 {
            state.loops.borrow_mut().push((variable, label));
        }
        variable.into()
    })
}

/// Ends the current path with the next iteration of the loop that has this variable.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_repeat(b: JitdBuilder, variable: JitdValue, next: JitdValue) {
    b.build("jitd_repeat", |builder| {
        let (loops, variable) = (given(b.0, "builder")?.loops.borrow(), variable.read(builder)?);
        let &(_, label) = loops
            .iter()
            .rfind(|it| it.0 == variable)
            .ok_or("no loop has that variable; pass what jitd_start_loop has returned")?;
        next.read(builder).map(|next| builder.repeat(label, next))
    });
}

/// Leaves the unit with an integer, which jitd_vm_run gives as its result. A guest value is unboxed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_ret(b: JitdBuilder, result: JitdValue) {
    b.on("jitd_ret", result, Builder::ret);
}

/// Leaves the unit for another compiled entry.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_tail_call(b: JitdBuilder, entry: JitdValue, argument: JitdValue) {
    b.build("jitd_tail_call", |b| {
        b.tail_call(entry.read(b)?, argument.read(b)?);
        Ok(())
    });
}
