//! Subscripts of sequences that keep numbers without boxes.

use crate::abi;
use crate::cpython::{Class, Container, Dependencies, Packed, TypeTag, runtime};
use crate::translate::schema::{PACKED, at};
use crate::translate::translator::Translator;
use jitd_agent::ir::{Access, Op, Reason, Value, Width};

impl Translator<'_, '_> {
    pub fn plan_packed(&mut self, class: Class) -> Option<(Container, Packed)> {
        let (container, packed) = (Container::of(class)?, self.site().only_packed()?);
        (self.depend_on(class) && (container == Container::Array || packed == Packed::Byte))
            .then_some((container, packed))
    }

    fn require_at_site(&mut self, value: Value, ty: TypeTag) {
        let otherwise = self.otherwise(Reason::Shape);
        self.require_type(value, ty, otherwise);
    }

    fn place_of_number(
        &mut self,
        sequence: Value,
        key: Value,
        (container, packed): (Container, Packed),
    ) -> (Value, Access) {
        self.require_at_site(key, TypeTag::Int);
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
        (self.b.op(Op::Iadd, &[items, offset]), Access::new(PACKED, packed.width(), 0))
    }

    /// The number that an item with these low bits is.
    fn extended(&mut self, bits: Value, packed: Packed) -> Value {
        let spare = 64 - 8 * packed.width().bytes() as i64;
        let raised = self.b.op_int(Op::Shl, bits, spare);
        self.b.op_int(if packed.is_signed() { Op::Sar } else { Op::Shr }, raised, spare)
    }

    pub fn load_packed(
        &mut self,
        sequence: Value,
        key: Value,
        plan @ (_, packed): (Container, Packed),
    ) {
        let (place, access) = self.place_of_number(sequence, key, plan);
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

    pub fn store_packed(
        &mut self,
        sequence: Value,
        key: Value,
        value: Value,
        plan @ (_, packed): (Container, Packed),
    ) {
        let (place, access) = self.place_of_number(sequence, key, plan);
        let bits = if packed == Packed::Double {
            let ty = self
                .class_of(value)
                .map(Class::instance_tag)
                .filter(|&it| it == TypeTag::Int)
                .unwrap_or(TypeTag::Float);
            self.require_at_site(value, ty);
            let number = self.float_of(value, ty);
            self.b.op(Op::BitsOf, &[number])
        } else {
            self.require_at_site(value, TypeTag::Int);
            let number = self.int_of(value);
            let stored = self.extended(number, packed);
            let fits = self.b.op(Op::Ieq, &[stored, number]);
            self.require(fits, Reason::Range);
            number
        };
        self.b.store(place, access, bits);
        self.complete(&[]);
    }
}
