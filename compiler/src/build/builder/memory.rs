//! Loads and stores.

use super::Builder;
use crate::build::moving_gc;
use crate::ir::*;

impl Builder {
    /// Loads an integer or an address.
    pub fn load(&mut self, address: Value, access: Access) -> Value {
        self.load_as(Type::Int, address, access)
    }

    /// Loads a float.
    pub fn load_float(&mut self, address: Value, access: Access) -> Value {
        self.load_as(Type::Float, address, access)
    }

    /// Loads a guest value. The host promises that the place holds one of `kinds`.
    pub fn load_value(&mut self, address: Value, access: Access, kinds: KindSet) -> Value {
        self.load_as(Type::Guest(kinds), address, access)
    }

    fn load_as(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let address = self.coerce("load", address, Operand::Int);
        let access = moving_gc::adjust_load(self.emitter.unit(), ty, address, access);
        self.emit(Node::new(Op::Load, ty, Imm::Access(access), &[address]))
    }

    /// Stores an integer or an address.
    pub fn store(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store", value, Operand::Int);
        self.emit_store(address, access, value);
    }

    /// Stores a float.
    pub fn store_float(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store_float", value, Operand::Float);
        self.emit_store(address, access, value);
    }

    /// Stores a guest value in its encoding.
    pub fn store_value(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store_value", value, Operand::Guest);
        self.emit_store(address, access, value);
    }

    fn emit_store(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("store", address, Operand::Int);
        self.emit(Node::new(Op::Store, Type::Void, Imm::Access(access), &[address, value]));
        if access.class != AliasClass::FRAME {
            self.path.states.note_visible_effect();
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
        self.newest_object = Some(address);
        self.emit(Node::new(Op::Initialize, Type::Void, Imm::Access(access), &[address, value]));
    }
}
