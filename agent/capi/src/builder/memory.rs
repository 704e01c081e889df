//! Loads and stores.

use super::symbols::JitdSymbol;
use super::*;
use crate::terms;
use jitd_agent::ir::{Access, KindSet, Width};

/// A place in memory, relative to an address.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdAccess {
    alias_class: u32,
    offset: i32,
    /// 8, which zero stands for too. An integer may have 1, 2 or 4, and a float 4.
    bytes: u32,
    /// Places with different keys never overlap.
    key: JitdSymbol,
}

impl JitdAccess {
    fn read(self, b: &Builder) -> Result<Access> {
        let width = match self.bytes {
            1 => Width::U8,
            2 => Width::U16,
            4 => Width::U32,
            0 | 8 => Width::U64,
            other => {
                return Err(format!("an access cannot have {other} bytes; give it 1, 2, 4 or 8"));
            }
        };
        let access = Access::new(terms::alias_class(self.alias_class)?, width, 0).plus(self.offset);
        Ok(if self.key.id == 0 { access } else { access.keyed(self.key.read(b)?) })
    }
}

fn store(
    b: &mut Builder,
    how: fn(&mut Builder, Value, Access, Value),
    address: JitdValue,
    access: JitdAccess,
    value: JitdValue,
) -> Result<()> {
    let (address, access, value) = (address.read(b)?, access.read(b)?, value.read(b)?);
    how(b, address, access, value);
    Ok(())
}

/// Loads an integer or an address, and extends a narrow one with zeros.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_load(b: JitdBuilder, address: JitdValue, access: JitdAccess) -> JitdValue {
    b.emit("jitd_load", |b| Ok(b.load(address.read(b)?, access.read(b)?)))
}

/// Likewise, and extends with the sign.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_load_signed(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
) -> JitdValue {
    b.emit("jitd_load_signed", |b| Ok(b.load_signed(address.read(b)?, access.read(b)?)))
}

/// Loads a float. One of 4 bytes is widened.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_load_float(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
) -> JitdValue {
    b.emit("jitd_load_float", |b| Ok(b.load_float(address.read(b)?, access.read(b)?)))
}

/// Loads a guest value from a place that can only hold a set of kinds.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_load_value(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
    kinds: u32,
) -> JitdValue {
    b.emit("jitd_load_value", |b| {
        Ok(b.load_value(address.read(b)?, access.read(b)?, KindSet(kinds)))
    })
}

/// Stores an integer or an address. After a store outside JITD_FRAME, a guard needs jitd_resume_at.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_store(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
    value: JitdValue,
) {
    b.build("jitd_store", |b| store(b, Builder::store, address, access, value));
}

/// Stores a float. To 4 bytes, it is rounded to single precision.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_store_float(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
    value: JitdValue,
) {
    b.build("jitd_store_float", |b| store(b, Builder::store_float, address, access, value));
}

/// Stores a guest value in its encoding. A bare integer or float is boxed.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_store_value(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
    value: JitdValue,
) {
    b.build("jitd_store_value", |b| store(b, Builder::store_value, address, access, value));
}

/// Stores in a new object, at a place that nothing has read. A guard may follow.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_initialize(
    b: JitdBuilder,
    address: JitdValue,
    access: JitdAccess,
    value: JitdValue,
) {
    b.build("jitd_initialize", |b| store(b, Builder::initialize, address, access, value));
}
