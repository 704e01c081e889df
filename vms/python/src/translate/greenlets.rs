//! What a unit does for frames that wait in a suspended greenlet.
//!
//! A switch of greenlets copies the native stack to the heap and unlinks the interpreter's frames from
//! the thread. Two walks then miss them: the agent's, for code that is still in use, and
//! `jitd_own_code_in_frames`, for code objects that frames borrow. A switch can only happen within a
//! reentrant call. So once `greenlet` is imported, a unit counts itself as in use, and owns a reference to
//! those code objects, for the length of each.

use super::host_ops::{RELEASE_LEAF, RETAIN};
use super::prelude::*;

impl Translator<'_, '_> {
    /// Makes a call that may switch greenlets. `borrowed` are the code objects of the frames that the
    /// unit has pushed.
    pub fn keeping_code_alive(
        &mut self,
        borrowed: &[Value],
        call: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let Some(symbol) = self.frame_count else { return call(self) };
        let counter = self.b.address_of(symbol);
        self.add_to_word(counter, 1);
        for &code in borrowed {
            self.host_op(&RETAIN, &[code]);
        }
        let result = call(self);
        for &code in borrowed {
            // If this is the last reference, the function has got other code and the unit is invalid. The
            // release then waits for the exit that follows.
            self.host_op(&RELEASE_LEAF, &[code]);
        }
        self.add_to_word(counter, -1);
        result
    }

    fn add_to_word(&mut self, address: Value, amount: i64) {
        let old = self.b.load(address, private(0));
        let new = self.b.op_int(Op::Iadd, old, amount);
        self.b.store(address, private(0), new);
    }
}
