//! Materializes the objects whose allocation the compiled code had sunk past the exit.

use super::exit::Exit;
use crate::profile::site::GuestValue;
use jitd_compiler::output::{Location, Object};

/// Makes the objects that are still virtual at an exit, before [`Host::exit`](crate::Host::exit). It cannot fail,
/// and must not collect. `shape` is the address of the [token](crate::build::Shape::token), and `field` gives
/// each field by its index.
pub trait ObjectMaker {
    /// Returns the new object's address. Other objects among its fields may have none yet.
    fn allocate(&self, exit: &Exit, shape: usize, field: &dyn Fn(usize) -> GuestValue) -> u64;

    /// Gives an object its fields, once all are allocated.
    fn fill(&self, exit: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue);
}

/// It takes two passes, since objects can refer to each other.
pub(crate) fn materialize(exit: &Exit, maker: &dyn ObjectMaker) {
    let shape = |object: Object| exit.read(Location::Symbol(object.shape)) as usize;
    let objects = || exit.table.objects().zip(&exit.objects);
    for (object, address) in objects() {
        let field = |index: usize| exit.value(object.field(index));
        address.set(maker.allocate(exit, shape(object), &field));
    }
    for (object, address) in objects() {
        let field = |index: usize| exit.value(object.field(index));
        maker.fill(exit, shape(object), address.get(), &field);
    }
}
