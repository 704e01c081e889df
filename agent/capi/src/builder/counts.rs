//! Reference counts.

use super::*;
use jitd_agent::build::Counting;
use jitd_agent::ir::KindSet;
use std::ffi::c_void;
use std::rc::Rc;

struct Counted {
    kinds: KindSet,
    retain: extern "C" fn(*mut c_void, JitdBuilder, JitdValue),
    data: *mut c_void,
}

impl Counting for Counted {
    fn kinds(&self) -> KindSet {
        self.kinds
    }

    fn retain(&self, builder: &mut Builder, value: Value) {
        lend_builder(builder, |b| (self.retain)(self.data, b, value.into()));
    }
}

/// Has the builder count references to a set of kinds. Call it first. `retain` emits an increment, with no branch or exit.
/// An owned reference belongs to a value and not to a slot. `data` must last until the translation ends.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_count_references(
    b: JitdBuilder,
    kinds: u32,
    retain: Option<extern "C" fn(data: *mut c_void, b: JitdBuilder, value: JitdValue)>,
    data: *mut c_void,
) {
    b.build("jitd_count_references", |b| {
        given(retain, "callback").map(|retain| {
            b.count_references(Rc::new(Counted { kinds: KindSet(kinds), retain, data }))
        })
    });
}

/// Takes ownership of a reference, such as a routine's result.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_own(b: JitdBuilder, value: JitdValue) {
    b.on("jitd_own", value, Builder::own);
}

/// Returns the real object as an owned reference, which the host must store or release.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_give(b: JitdBuilder, value: JitdValue) -> JitdValue {
    b.on("jitd_give", value, |b, value| b.give(value).into())
}

/// Says that a reference, or any that is boxed from an address, need not be counted in this unit.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_set_uncounted(b: JitdBuilder, value: JitdValue) {
    b.on("jitd_set_uncounted", value, Builder::set_uncounted);
}

/// Whether a value is a reference that needs a count.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_counted(b: JitdBuilder, value: JitdValue) -> bool {
    b.on("jitd_is_counted", value, |b, value| b.is_counted(value))
}

/// Whether a slot or a virtual object has the value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_held(b: JitdBuilder, value: JitdValue) -> bool {
    b.on("jitd_is_held", value, |b, value| b.is_held(value))
}

/// Makes all borrowed references owned. A call that can see frames does so by itself.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_protect(b: JitdBuilder) {
    b.just("jitd_protect", Builder::protect);
}

/// Likewise for one.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_protect_one(b: JitdBuilder, value: JitdValue) {
    b.on("jitd_protect_one", value, Builder::protect_one);
}

/// Sets the order of the dead references, and of those that an exit lists.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_sort_counts(
    b: JitdBuilder,
    key: Option<extern "C" fn(data: *mut c_void, value: JitdValue) -> i64>,
    data: *mut c_void,
) {
    b.build("jitd_sort_counts", |b| {
        given(key, "callback").map(|key| b.sort_counts(|value| key(data, value.into())))
    });
}

/// Gives the dead references: owned ones that no slot needs, which the host must release before the instruction ends.
/// Returns how many there are. If they do not fit, it takes none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_take_spare_counts(
    b: JitdBuilder,
    out: *mut JitdValue,
    capacity: usize,
) -> usize {
    b.just("jitd_take_spare_counts", |b| match b.spare_counts().count() {
        count if count > capacity || out.is_null() => count,
        // SAFETY: C passes so much room.
        _ => unsafe { fill(out, capacity, b.take_spare_counts().map(Into::into)) },
    })
}
