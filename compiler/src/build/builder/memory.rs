//! Loads and stores.

use super::Builder;
use crate::build::moving_gc;
use crate::ir::*;

impl Builder {
    /// Loads an integer or an address.
    pub fn load(&mut self, address: Value, access: Access) -> Value {
        self.load_as(Type::Int, address, access)
    }

    /// Loads an integer, and extends a narrow one with its sign.
    pub fn load_signed(&mut self, address: Value, access: Access) -> Value {
        let bits = self.load(address, access);
        self.sign_extend(bits, access.width)
    }

    /// The signed integer in the low bits of `bits`.
    pub fn sign_extend(&mut self, bits: Value, width: Width) -> Value {
        let spare = 64 - 8 * width.bytes() as i64;
        let raised = self.op_int(Op::Shl, bits, spare);
        self.op_int(Op::Sar, raised, spare)
    }

    /// The nearest single-precision float. A sum, difference, product, quotient or square root of such floats
    /// that is rounded in this way is what single-precision arithmetic gives.
    pub fn round_to_single(&mut self, number: Value) -> Value {
        let bits = self.op(Op::SingleBitsOf, &[number]);
        self.op(Op::FromSingleBits, &[bits])
    }

    /// Loads a float. With [`Width::U32`] it has single precision, and is widened.
    pub fn load_float(&mut self, address: Value, access: Access) -> Value {
        if access.width == Width::U32 {
            let bits = self.load(address, access);
            return self.op(Op::FromSingleBits, &[bits]);
        }
        self.load_as(Type::Float, address, access)
    }

    /// Loads a guest value. The host promises that the place holds one of `kinds`.
    pub fn load_value(&mut self, address: Value, access: Access, kinds: KindSet) -> Value {
        self.load_as(Type::Guest(kinds), address, access)
    }

    fn load_as(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let address = self.coerce("load", address, Operand::Int);
        self.check_access("load", access, ty);
        let access = moving_gc::adjust_load(self.emitter.unit(), ty, address, access);
        self.emit(Node::new(Op::Load, ty, Imm::Access(access), &[address]))
    }

    /// Stores an integer or an address.
    pub fn store(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store", value, Operand::Int);
        self.emit_store(address, access, value);
    }

    /// Stores a float. With [`Width::U32`] it is rounded to single precision.
    pub fn store_float(&mut self, address: Value, access: Access, value: Value) {
        let mut value = self.coerce("store_float", value, Operand::Float);
        if access.width == Width::U32 {
            value = self.op(Op::SingleBitsOf, &[value]);
        }
        self.emit_store(address, access, value);
    }

    /// Stores a guest value in its encoding.
    pub fn store_value(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store_value", value, Operand::Guest);
        self.emit_store(address, access, value);
    }

    fn emit_store(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("store", address, Operand::Int);
        self.check_access("store", access, self.graph()[value].ty);
        self.emit(Node::new(Op::Store, Type::Void, Imm::Access(access), &[address, value]));
        if access.class != AliasClass::FRAME {
            self.path.states.note_visible_effect();
        }
    }

    #[inline]
    fn check_access(&mut self, call: &str, Access { class, width, .. }: Access, ty: Type) {
        if usize::from(class.0) >= self.emitter.unit().schema.classes.len() {
            let problem = format!("there is no alias class {}; declare it for the VM", class.0);
            self.misuse(call, problem);
        } else if width != Width::U64 && matches!(ty, Type::Float | Type::Guest(_)) {
            let problem =
                "a guest value takes 8 bytes, and a float 4 or 8; give the access that size";
            self.misuse(call, problem);
        }
    }

    /// Adds one to the 32-bit reference count at `offset` from `address`, which is frame memory. A count
    /// whose top bit is set stays as it is, so a host can mark an object as immortal with that.
    pub fn add_reference(&mut self, address: Value, offset: usize) {
        self.change_count(Op::CountUp, address, offset);
    }

    /// Likewise takes one from it. The host has made sure that this is not the last reference.
    pub fn drop_reference(&mut self, address: Value, offset: usize) {
        self.change_count(Op::CountDown, address, offset);
    }

    fn change_count(&mut self, op: Op, address: Value, offset: usize) {
        let address = self.coerce("count", address, Operand::Int);
        let access = Access::new(AliasClass::FRAME, Width::U32, offset);
        self.emit(Node::new(op, Type::Void, Imm::Access(access), &[address]));
    }

    /// Stores an integer or a guest value in a new object, at a place that nothing has read or
    /// written. Unlike a store, this is no visible effect, so a guard may follow it.
    pub fn initialize(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("initialize", address, Operand::Int);
        self.check_access("initialize", access, self.graph()[value].ty);
        self.newest_object = Some(address);
        self.emit(Node::new(Op::Initialize, Type::Void, Imm::Access(access), &[address, value]));
    }
}
