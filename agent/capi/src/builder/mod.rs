//! The handle that a translation builds with, and what it checks on the way in.

mod calls;
mod control;
mod counts;
mod frames;
mod memory;
mod objects;
mod symbols;
mod values;

use crate::boundary::*;
use jitd_agent::Request;
use jitd_agent::build::{Builder, LoopLabel};
use jitd_agent::ir::Value;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

/// What an op yields: an integer, a float, a condition or a guest value. It can be used only on paths that
/// have passed the place where it was made. Zero is none.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct JitdValue(u32);

impl From<Value> for JitdValue {
    fn from(value: Value) -> JitdValue {
        JitdValue(value.as_u32() + 1)
    }
}

impl JitdValue {
    fn read(self, b: &Builder) -> Result<Value> {
        let index = self.0.checked_sub(1).filter(|&index| (index as usize) < b.size());
        index.map(Value::from_u32).ok_or_else(|| format!("{} is no value of this unit", self.0))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdValues {
    items: *const JitdValue,
    count: usize,
}

impl JitdValues {
    fn read(self, b: &Builder) -> Result<Vec<Value>> {
        // SAFETY: C passes so many, and `lent` keeps its own.
        unsafe { array(self.items, self.count) }?.iter().map(|value| value.read(b)).collect()
    }

    fn lent<T>(values: &[Value], callback: impl FnOnce(JitdValues) -> T) -> T {
        let values: Vec<JitdValue> = values.iter().map(|&value| value.into()).collect();
        callback(JitdValues { items: values.as_ptr(), count: values.len() })
    }
}

#[derive(Clone, Copy)]
enum Target {
    Request(NonNull<Request<'static>>),
    /// In a callback that the builder makes.
    Builder(NonNull<Builder>),
}

pub struct JitdBuilderState {
    /// None while a call has it, so that no two references to it are live.
    target: Cell<Option<Target>>,
    loops: RefCell<Vec<(Value, LoopLabel)>>,
}

/// Makes the code of one unit. It folds as it goes: after an exit, or a test that cannot pass, the current
/// path is dead, and all that is emitted is dropped until a label is bound. A callback uses the builder that
/// it is given.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JitdBuilder<'a>(Option<&'a JitdBuilderState>);

fn lend_target<T>(target: Target, callback: impl FnOnce(JitdBuilder) -> T) -> T {
    callback(JitdBuilder(Some(&JitdBuilderState {
        target: Some(target).into(),
        loops: RefCell::default(),
    })))
}

pub fn lend<T>(request: &mut Request, callback: impl FnOnce(JitdBuilder) -> T) -> T {
    lend_target(Target::Request(NonNull::from(request).cast()), callback)
}

fn lend_builder<T>(builder: &mut Builder, callback: impl FnOnce(JitdBuilder) -> T) -> T {
    lend_target(Target::Builder(builder.into()), callback)
}

impl JitdBuilder<'_> {
    fn with_target<T: Default>(self, call: &str, work: impl FnOnce(Target) -> Result<T>) -> T {
        guard(|| {
            let state = given(self.0, "builder")?;
            let target = state.target.take().ok_or("a callback has used its caller's builder")?;
            let outcome = contain(|| work(target));
            state.target.set(Some(target));
            // SAFETY: the handle has the only way to it, and `work` has ended.
            outcome.inspect_err(|problem| unsafe { target.builder() }.misuse(call, problem))
        })
    }

    /// An error or a panic is a misuse.
    fn build<T: Default>(self, call: &str, work: impl FnOnce(&mut Builder) -> Result<T>) -> T {
        // SAFETY: the handle has the only way to it.
        self.with_target(call, |target| work(unsafe { target.builder() }))
    }

    fn request<T: Default>(self, call: &str, work: impl FnOnce(&mut Request) -> Result<T>) -> T {
        self.with_target(call, |target| match target {
            // SAFETY: as above.
            Target::Request(mut request) => work(unsafe { request.as_mut() }),
            Target::Builder(_) => {
                Err("a template, a shape, a storage or a counting cannot do this".into())
            }
        })
    }

    fn emit(self, call: &str, work: impl FnOnce(&mut Builder) -> Result<Value>) -> JitdValue {
        self.build(call, |b| work(b).map(Into::into))
    }

    /// For a call that takes one value.
    fn on<T: Default>(
        self,
        call: &str,
        value: JitdValue,
        work: impl FnOnce(&mut Builder, Value) -> T,
    ) -> T {
        self.build(call, |b| value.read(b).map(|value| work(b, value)))
    }

    /// For a call that has nothing to check.
    fn just<T: Default>(self, call: &str, work: impl FnOnce(&mut Builder) -> T) -> T {
        self.build(call, |b| Ok(work(b)))
    }
}

impl Target {
    /// # Safety
    ///
    /// It is still lent, and no other reference to it is live.
    unsafe fn builder<'a>(self) -> &'a mut Builder {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Target::Request(mut request) => request.as_mut(),
                Target::Builder(mut builder) => builder.as_mut(),
            }
        }
    }
}

/// Gives the unit up, with an error that names `call` and the current instruction.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_misuse(b: JitdBuilder, call: JitdText, problem: JitdText) {
    b.just("jitd_misuse", |b| b.misuse(call.read(), problem.read()));
}

/// What a callback has returned.
fn returned(b: &mut Builder, call: &str, value: JitdValue) -> Value {
    value.read(b).unwrap_or_else(|problem| {
        b.misuse(call, problem);
        b.int(0)
    })
}
