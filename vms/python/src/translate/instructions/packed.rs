//! Subscripts of sequences that keep numbers without boxes.

use crate::abi;
use crate::cpython::{Container, Packed};
use crate::translate::prelude::*;
use crate::translate::schema::PACKED;

impl Translator<'_, '_> {
    pub fn plan_packed(&mut self, class: Class) -> Option<(Container, Packed)> {
        let (container, packed) = (Container::of(class)?, self.site().only_packed()?);
        (self.depend_on(class) && (container == Container::Array || packed == Packed::Byte))
            .then_some((container, packed))
    }

    /// Completes a load from the sequence, or a store of `stored` to it.
    pub fn subscript_packed(
        &mut self,
        sequence: Value,
        key: Value,
        stored: Option<Value>,
        (container, packed): (Container, Packed),
    ) {
        self.require_type(key, TypeTag::Int, Reason::Shape);
        let items = match container {
            Container::Bytes => self.b.op_int(Op::Iadd, sequence, abi::BYTES_ITEMS as i64),
            Container::ByteArray => self.b.load(sequence, at::BYTEARRAY_ITEMS),
            Container::Array => {
                let format = self.b.load(sequence, at::ARRAY_FORMAT);
                // SAFETY: the GIL guards it. Until the profiler sets it, it matches no array.
                let expected = unsafe { runtime::jitd_array_formats[packed as usize] };
                let is_expected = self.is_address(format, expected, "array format");
                self.require(is_expected, Reason::Shape);
                self.b.load(sequence, at::ARRAY_ITEMS)
            }
        };
        let length = self.b.load(sequence, at::PACKED_LENGTH);
        let index = self.index_within(length, key);
        let offset = self.b.op_int(Op::Imul, index, packed.width().bytes() as i64);
        let place = self.b.op(Op::Iadd, &[items, offset]);
        let access = Access::new(PACKED, packed.width(), 0);
        let Some(value) = stored else { return self.load_packed(place, access, packed) };
        let bits = self.packed_bits(value, packed);
        self.b.store(place, access, bits);
        self.complete(&[]);
    }

    /// Extends the low bits of an item to the number that they stand for.
    fn extended(&mut self, bits: Value, packed: Packed) -> Value {
        let spare = 64 - 8 * packed.width().bytes() as i64;
        let raised = self.b.op_int(Op::Shl, bits, spare);
        self.b.op_int(if packed.is_signed() { Op::Sar } else { Op::Shr }, raised, spare)
    }

    fn load_packed(&mut self, place: Value, access: Access, packed: Packed) {
        if packed == Packed::Double {
            let number = self.b.load_float(place, access);
            return self.complete_with_float(number);
        }
        let bits = self.b.load(place, access);
        let number = if packed.is_signed() { self.extended(bits, packed) } else { bits };
        if packed.width() == Width::U64 {
            self.require_in_range(number);
        }
        self.complete_with_int(number);
    }

    /// The bits of an item with this value, behind a guard that it fits.
    fn packed_bits(&mut self, value: Value, packed: Packed) -> Value {
        let is_int = packed != Packed::Double || self.class_of(value) == Some(Class::int());
        let ty = if is_int { TypeTag::Int } else { TypeTag::Float };
        self.require_type(value, ty, Reason::Shape);
        if packed == Packed::Double {
            let number = self.float_of(value, ty);
            return self.b.op(Op::BitsOf, &[number]);
        }
        let number = self.int_of(value);
        let stored = self.extended(number, packed);
        self.require_op(stored, Op::Ieq, number, Reason::Range);
        number
    }
}
