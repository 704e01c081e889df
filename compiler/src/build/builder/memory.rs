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

    /// Stores an integer or a guest value in a new object, at a place that nothing has read or
    /// written. Unlike a store, this is no visible effect, so a guard may follow it.
    pub fn initialize(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("initialize", address, Operand::Int);
        self.newest_object = Some(address);
        self.emit(Node::new(Op::Initialize, Type::Void, Imm::Access(access), &[address, value]));
    }
}
