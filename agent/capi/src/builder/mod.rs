//! The handle that a translation builds with, and its values.

mod assumptions;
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
/// have passed the place where it was made.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdValue {
    /// Zero is none.
    id: u32,
}

fn not_of_this_unit(what: &str, id: u32) -> String {
    match id {
        0 => format!("it got no {what}; test the `id` of what may be none"),
        _ => format!("{id} is no {what} of this unit; keep none from one translation to the next"),
    }
}

impl From<Value> for JitdValue {
    fn from(value: Value) -> JitdValue {
        JitdValue { id: value.as_u32() + 1 }
    }
}

impl JitdValue {
    fn read(self, b: &Builder) -> Result<Value> {
        let index = self.id.checked_sub(1).filter(|&index| (index as usize) < b.size());
        index.map(Value::from_u32).ok_or_else(|| not_of_this_unit("value", self.id))
    }
}

/// A list of values. JITD_VALUES makes one.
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

/// What a JitdBuilder points to.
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
    fn with_target<T: Default>(
        self,
        call: &'static str,
        work: impl FnOnce(Target) -> Result<T>,
    ) -> T {
        let (mut work, mut result) = (Some(work), T::default());
        self.with_any(call, &mut |target| {
            work.take().map_or(Ok(()), |work| work(target).map(|it| result = it))
        });
        result
    }

    #[inline(never)]
    fn with_any(self, call: &'static str, work: &mut dyn FnMut(Target) -> Result<()>) {
        guard_any(&mut || {
            let state = given(self.0, "builder")?;
            let target = state
                .target
                .take()
                .ok_or("a callback has used its caller's builder; use the one that it is given")?;
            // SAFETY: the handle has the only way to it.
            let outer = unsafe { target.builder() }.set_c_function(Some(call));
            let outcome = contain(&mut || work(target));
            state.target.set(Some(target));
            // SAFETY: likewise, and `work` has ended.
            let builder = unsafe { target.builder() };
            builder.set_c_function(None);
            if let Err(problem) = &outcome {
                builder.misuse(call, problem);
            }
            builder.set_c_function(outer);
            outcome
        })
    }

    /// An error or a panic is a misuse.
    fn build<T: Default>(
        self,
        call: &'static str,
        work: impl FnOnce(&mut Builder) -> Result<T>,
    ) -> T {
        // SAFETY: the handle has the only way to it.
        self.with_target(call, |target| work(unsafe { target.builder() }))
    }

    pub(crate) fn request<T: Default>(
        self,
        call: &'static str,
        work: impl FnOnce(&mut Request) -> Result<T>,
    ) -> T {
        self.with_target(call, |target| match target {
            // SAFETY: as above.
            Target::Request(mut request) => work(unsafe { request.as_mut() }),
            Target::Builder(_) => {
                Err("the callback of a host op, a shape, a storage or a counting cannot do this; do it before, and pass the result in `data`".into())
            }
        })
    }

    fn emit(
        self,
        call: &'static str,
        work: impl FnOnce(&mut Builder) -> Result<Value>,
    ) -> JitdValue {
        self.build(call, |b| work(b).map(Into::into))
    }

    /// For a call that takes one value.
    fn on<T: Default>(
        self,
        call: &'static str,
        value: JitdValue,
        work: impl FnOnce(&mut Builder, Value) -> T,
    ) -> T {
        self.build(call, |b| value.read(b).map(|value| work(b, value)))
    }

    /// For a call that has nothing to check.
    fn just<T: Default>(self, call: &'static str, work: impl FnOnce(&mut Builder) -> T) -> T {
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
    b.just("jitd_misuse", |b| {
        b.set_c_function(None);
        b.misuse(call.read(), problem.read());
    });
}

/// What a callback has returned.
fn returned(b: &mut Builder, call: &'static str, value: JitdValue) -> Value {
    value.read(b).unwrap_or_else(|problem| {
        let outer = b.set_c_function(None);
        b.misuse(call, problem);
        b.set_c_function(outer);
        b.int(0)
    })
}
