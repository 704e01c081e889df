//! Subscripts of sequences that keep numbers without boxes.

use crate::abi;
use crate::cpython::{Container, Packed};
use crate::translate::prelude::*;
use crate::translate::schema::PACKED;

/// Where a sequence's numbers are.
struct Items {
    first: Value,
    length: Value,
    /// The bytes from one to the next.
    stride: Value,
}

impl Translator<'_, '_> {
    pub fn plan_packed(&mut self, class: Class) -> Option<(Container, Packed)> {
        let (container, packed) = (Container::of(class)?, self.site().only_packed()?);
        let has_any_format = matches!(container, Container::Array | Container::View);
        (self.depend_on(class) && (has_any_format || packed == Packed::Byte))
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
        if container == Container::View && stored.is_some() {
            let is_read_only = self.b.load(sequence, at::VIEW_IS_READ_ONLY);
            self.require_op(is_read_only, Op::Ieq, 0, Reason::Shape);
        }
        let Items { first, length, stride } = self.packed_items(sequence, container, packed);
        let index = self.index_within(length, key);
        let offset = self.b.op(Op::Imul, &[index, stride]);
        let place = self.b.op(Op::Iadd, &[first, offset]);
        let access = Access::new(PACKED, packed.width(), 0);
        match stored {
            None => return self.load_packed(place, access, packed),
            Some(value) if packed.is_float() => self.store_packed_float(place, access, value),
            Some(value) => self.store_packed_int(place, access, value, packed),
        }
        self.complete(&[]);
    }

    fn packed_items(&mut self, sequence: Value, container: Container, packed: Packed) -> Items {
        let first = match container {
            Container::View => return self.items_of_view(sequence, packed),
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
        Items { first, length, stride: self.b.int(packed.width().bytes() as i64) }
    }

    /// A view that has been released may have lost its format, so each test stays below the one before.
    fn items_of_view(&mut self, view: Value, packed: Packed) -> Items {
        let flags = self.b.load(view, at::VIEW_FLAGS);
        let view = self.require_clear(view, flags, abi::VIEW_IS_UNUSABLE);
        let manager = self.b.load(view, at::VIEW_MANAGER);
        let flags = self.b.load(manager, at::MANAGER_FLAGS);
        let view = self.require_clear(view, flags, abi::MANAGER_IS_RELEASED);
        let dimensions = self.b.load(view, at::VIEW_DIMENSIONS);
        let is_flat = self.test(dimensions, Op::Ieq, 1);
        let view = self.require_for(view, is_flat, Reason::Shape);

        let mut format = self.b.load(view, at::VIEW_FORMAT);
        for (offset, expected) in [(0, packed as i64), (1, 0)] {
            let character = self.b.load(format, at::FORMAT_CHARACTER.plus(offset));
            let is_expected = self.test(character, Op::Ieq, expected);
            format = self.require_for(format, is_expected, Reason::Shape);
        }
        let [first, length, stride] =
            [at::VIEW_ITEMS, at::VIEW_LENGTH, at::VIEW_STRIDE].map(|it| self.b.load(view, it));
        Items { first, length, stride }
    }

    fn require_clear(&mut self, checked: Value, flags: Value, mask: i64) -> Value {
        let set = self.b.op_int(Op::Iand, flags, mask);
        let are_clear = self.test(set, Op::Ieq, 0);
        self.require_for(checked, are_clear, Reason::Shape)
    }

    fn load_packed(&mut self, place: Value, access: Access, packed: Packed) {
        if packed.is_float() {
            let number = self.b.load_float(place, access);
            return self.complete_with_float(number);
        }
        let number = match packed.is_signed() {
            true => self.b.load_signed(place, access),
            false => self.b.load(place, access),
        };
        if packed.width() == Width::U64 {
            self.require_in_range(number);
        }
        self.complete_with_int(number);
    }

    fn store_packed_float(&mut self, place: Value, access: Access, value: Value) {
        let is_int = self.class_of(value) == Some(Class::int());
        let ty = if is_int { TypeTag::Int } else { TypeTag::Float };
        self.require_type(value, ty, Reason::Shape);
        let number = self.float_of(value, ty);
        if access.width == Width::U32 {
            // Whether a number that is too large is an error depends on the container and the version.
            let (size, most) = (self.b.op(Op::Fabs, &[number]), self.b.float(f32::MAX.into()));
            self.require_op(size, Op::Fle, most, Reason::Range);
        }
        self.b.store_float(place, access, number);
    }

    fn store_packed_int(&mut self, place: Value, access: Access, value: Value, packed: Packed) {
        self.require_type(value, TypeTag::Int, Reason::Shape);
        let number = self.int_of(value);
        if packed.is_signed() {
            let stored = self.b.sign_extend(number, access.width);
            self.require_op(stored, Op::Ieq, number, Reason::Range);
        } else {
            self.require_op(number, Op::Ult, 1 << (8 * access.width.bytes()), Reason::Range);
        }
        self.b.store(place, access, number);
    }
}
