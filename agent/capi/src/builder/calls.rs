//! Calls of the host's routines and of other units, and host ops.

use super::control::{JitdLabel, JitdOtherwise};
use super::*;
use crate::exit::JitdRun;
use crate::function::JitdFunction;
use crate::terms::{JitdCallee, JitdOperand};
use jitd_agent::ir::{Callee, Operand, Slot, Type};
use std::ffi::c_void;

/// What a routine or a host op takes, and what it may do.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdSignature {
    callee: JitdCallee,
    /// A JitdOperand each, up to the first JITD_VOID. They must fit six integer registers and eight for floats.
    params: [u8; 16],
}

impl JitdSignature {
    fn read(self) -> Result<(Callee, Vec<Operand>)> {
        let params = self.params.iter().take_while(|&&it| it != JitdOperand::JITD_VOID as u8);
        Ok((
            self.callee.read()?,
            params.map(|&it| JitdOperand::read(it.into())).collect::<Result<_>>()?,
        ))
    }
}

/// Calls the function at `target`. If that can see frames, the slots are written back first; afterwards,
/// jitd_forget those that it has changed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_call(
    b: JitdBuilder,
    signature: JitdSignature,
    target: JitdValue,
    args: JitdValues,
) -> JitdValue {
    b.emit("jitd_call", |b| {
        let (callee, params) = signature.read()?;
        Ok(b.call(callee, target.read(b)?, &params, &args.read(b)?))
    })
}

/// Likewise, for a function at a known address, whose parameters are as its arguments are: integers, floats or guest
/// values. To pass a guest value's payload, use jitd_unboxed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_call_routine(
    b: JitdBuilder,
    callee: JitdCallee,
    function: usize,
    args: JitdValues,
) -> JitdValue {
    b.emit("jitd_call_routine", |b| {
        let (target, args) = (b.address(function, || "routine".into()), args.read(b)?);
        let operand = |&arg: &Value| match b.graph()[arg].ty {
            Type::Guest(_) => Operand::Guest,
            Type::Float => Operand::Float,
            _ => Operand::Int,
        };
        let params = Vec::from_iter(args.iter().map(operand));
        Ok(b.call(callee.read()?, target, &params, &args))
    })
}

/// Calls a function that either changes what the guest can see, or changes nothing and returns a negative
/// number. It runs no guest code.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_try_call(
    b: JitdBuilder,
    signature: JitdSignature,
    target: JitdValue,
    args: JitdValues,
    failed: JitdOtherwise,
) {
    b.build("jitd_try_call", |b| {
        let ((callee, params), target, args) = (signature.read()?, target.read(b)?, args.read(b)?);
        b.try_change(failed.read(b)?, |b| b.call(callee, target, &params, &args));
        Ok(())
    });
}

/// The failure edge of a call that fails with a negative result.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unless_failed(b: JitdBuilder, result: JitdValue, failed: JitdLabel) {
    b.build("jitd_unless_failed", |b| {
        b.unless_failed(result.read(b)?, failed.read(b)?);
        Ok(())
    });
}

/// The entry of the code that a function has when the call is made. While it has none, the instruction takes
/// its general case, which must count the call, and the function is compiled without waiting to become hot by
/// itself. This also guards against a full native stack, so call it before the instruction changes anything.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require_code(b: JitdBuilder, callee: Option<&JitdFunction>) -> JitdValue {
    b.request("jitd_require_code", |b| Ok(b.require_code(&given(callee, "function")?.0).into()))
}

/// Likewise for a callee that is known only when the code runs. `target` is its jitd_function_call_target. Such a
/// callee gets its code when the interpreter's calls make it hot.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_require_code_of(b: JitdBuilder, target: JitdValue) -> JitdValue {
    b.request("jitd_require_code_of", |b| {
        let target = target.read(b)?;
        Ok(b.require_code_of(target).into())
    })
}

/// Runs such code on the frame that starts at `base`, and gives the word that its unit returns. The host has
/// checked that the frame has room. If the callee exits, `finish` interprets its frames to their end, and
/// returns the word that the unit would have. It may longjmp.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_call_code(
    b: JitdBuilder,
    entry: JitdValue,
    base: u32,
    finish: Option<extern "C" fn(context: *mut c_void, slots: *mut c_void, run: &JitdRun) -> u64>,
) -> JitdValue {
    b.request("jitd_call_code", |b| {
        let (entry, finish) = (entry.read(b)?, given(finish, "callback")?);
        let finish =
            move |context, slots, exited| finish(context as _, slots as _, &JitdRun::from(exited));
        Ok(b.call_code_with(entry, Slot(base), Box::new(finish)).into())
    })
}

/// Likewise, for a VM whose interpreter never runs above compiled frames. If the callee exits or is suspended, so is
/// this unit, with its current frame waiting on the call, and jitd_vm_run hands back the frames of both.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_call_suspendable_code(
    b: JitdBuilder,
    entry: JitdValue,
    base: u32,
) -> JitdValue {
    b.request("jitd_call_suspendable_code", |b| {
        let entry = entry.read(b)?;
        Ok(b.call_suspendable_code(entry, Slot(base)).into())
    })
}

/// Ends the current path, and has jitd_vm_run hand back all compiled frames, with the current one to go on at `pc`.
/// This is for after a routine that has switched fibers, raised an error or moved the slots, and is no deopt. Set no
/// slot between a routine that moves them and this.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_suspend_at(b: JitdBuilder, pc: u32) {
    b.request("jitd_suspend_at", |b| {
        b.suspend_at(pc);
        Ok(())
    });
}

/// Emits a short sequence with branches, such as a write barrier, that the passes see as one node. Those with
/// one name are the same. `body` builds it from its parameters, and returns an integer or no value. It has no
/// slots, symbols or guards, and but for its calls, stores only to JITD_FRAME and to new objects.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_host_op(
    b: JitdBuilder,
    name: JitdText,
    signature: JitdSignature,
    body: Option<extern "C" fn(data: *mut c_void, b: JitdBuilder, params: JitdValues) -> JitdValue>,
    data: *mut c_void,
    args: JitdValues,
) -> JitdValue {
    b.emit("jitd_host_op", |b| {
        let ((callee, params), body) = (signature.read()?, given(body, "body")?);
        let template = |inner: &mut Builder, params: &[Value]| {
            let result =
                JitdValues::lent(params, |params| lend_builder(inner, |b| body(data, b, params)));
            (result.id != 0).then(|| returned(inner, "jitd_host_op", result))
        };
        Ok(b.host_op_from(&name.read(), &params, callee, &template, &args.read(b)?))
    })
}
