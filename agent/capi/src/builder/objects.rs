//! Objects that need not be allocated.

use super::symbols::JitdSymbol;
use super::*;
use crate::terms;
use jitd_agent::build::Shape;
use jitd_agent::ir::{Kind, Symbol};
use std::ffi::c_void;
use std::rc::Rc;

/// How an object is made, wherever it turns out to be needed. Neither step may fail, collect or branch; a host
/// op can hold the branches. Both may name addresses with jitd_symbol, and call routines.
#[repr(C)]
pub struct JitdShape {
    size: usize,
    kind: u32,
    /// Names the shape at an exit, by its address. Shapes with one token are the same.
    token: JitdSymbol,
    /// It must last until the translation ends.
    data: *mut c_void,
    /// Emits the allocation, and returns the address. Objects among the fields may still be virtual.
    allocate:
        Option<extern "C" fn(data: *mut c_void, b: JitdBuilder, fields: JitdValues) -> JitdValue>,
    /// Emits the first stores.
    fill: Option<
        extern "C" fn(data: *mut c_void, b: JitdBuilder, address: JitdValue, fields: JitdValues),
    >,
    /// A bit for each of the first 64 fields that is better kept as it is across a loop than left to change.
    settled_fields: u64,
    /// Such an object has a fair chance to stay virtual through a loop.
    may_outlast_loops: bool,
    /// Each field only ever has one kind.
    keeps_kinds: bool,
}

struct Checked(JitdShape, Kind, Symbol);

impl Shape for Checked {
    fn kind(&self) -> Kind {
        self.1
    }

    fn token(&self) -> Symbol {
        self.2
    }

    fn is_settled(&self, field: usize) -> bool {
        field < 64 && self.0.settled_fields >> field & 1 != 0
    }

    fn may_outlast_loops(&self) -> bool {
        self.0.may_outlast_loops
    }

    fn keeps_kinds(&self) -> bool {
        self.0.keeps_kinds
    }

    fn allocate(&self, builder: &mut Builder, fields: &[Value]) -> Value {
        let JitdShape { allocate, data, .. } = self.0;
        let address = allocate.map(|it| {
            JitdValues::lent(fields, |fields| lend_builder(builder, |b| it(data, b, fields)))
        });
        returned(builder, "jitd_new_object", address.unwrap_or_default())
    }

    fn fill(&self, builder: &mut Builder, address: Value, fields: &[Value]) {
        if let JitdShape { fill: Some(fill), data, .. } = self.0 {
            JitdValues::lent(fields, |fields| {
                lend_builder(builder, |b| fill(data, b, address.into(), fields))
            });
        }
    }
}

/// # Safety
///
/// It comes from C.
unsafe fn read_shape(b: &Builder, shape: *const JitdShape) -> Result<Rc<Checked>> {
    // SAFETY: C passes such a struct.
    let shape = unsafe { read_sized(shape) }?;
    let (kind, token) = (terms::kind(shape.kind)?, shape.token.read(b)?);
    Ok(Checked(shape, kind, token).into())
}

/// Returns a guest value that any operation accepts, and that is allocated once one needs it. The VM must
/// have `allocate_object`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_new_object(
    b: JitdBuilder,
    shape: *const JitdShape,
    fields: JitdValues,
) -> JitdValue {
    b.emit("jitd_new_object", |b| {
        // SAFETY: it comes from C.
        Ok(b.new_object(unsafe { read_shape(b, shape) }?, &fields.read(b)?))
    })
}

/// The token of a value's shape, if it is virtual on the current path.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_virtual_token(b: JitdBuilder, value: JitdValue) -> JitdSymbol {
    b.on("jitd_virtual_token", value, |b, value| {
        b.virtual_object(value).map(|it| it.shape.token().into()).unwrap_or_default()
    })
}

/// A field of a value that is virtual.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_virtual_field(b: JitdBuilder, object: JitdValue, index: usize) -> JitdValue {
    b.emit("jitd_virtual_field", |b| {
        let object = b
            .virtual_object(object.read(b)?)
            .ok_or("the value is not virtual; ask jitd_virtual_token first")?;
        object.fields.get(index).copied().ok_or_else(|| format!("the object has no field {index}"))
    })
}

/// Changes a virtual object. For a guard that follows, this counts as setting a slot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_update_object(
    b: JitdBuilder,
    object: JitdValue,
    shape: *const JitdShape,
    fields: JitdValues,
) {
    b.build("jitd_update_object", |b| {
        // SAFETY: it comes from C.
        b.update_object(object.read(b)?, unsafe { read_shape(b, shape) }?, &fields.read(b)?);
        Ok(())
    });
}

/// Returns the real object, which is made here if it is virtual. Any other value stays.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_materialize(b: JitdBuilder, value: JitdValue) -> JitdValue {
    b.on("jitd_materialize", value, |b, value| b.materialize(value).into())
}

/// Counts an allocation, and returns whether to test here if a collection is due. That is so for the first in
/// the unit and in each iteration, and then for every so many.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_is_collection_test_due(b: JitdBuilder, every: u32) -> bool {
    b.just("jitd_is_collection_test_due", |b| b.is_collection_test_due(every))
}
