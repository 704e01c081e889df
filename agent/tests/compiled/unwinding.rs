//! Unwinders get through compiled frames.

use crate::rig::*;
use jitd_agent::Routine;
use jitd_agent::ir::{Callee, Convention, Type};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

extern "C-unwind" fn throw() -> u64 {
    resume_unwind(Box::new(7))
}

#[test]
fn an_exception_crosses_compiled_code_wherever_that_lies() {
    // Code for a debugger is not in the agent's own image, and so has to be registered.
    for options in [EAGER, "threshold=2", "sync,threshold=2,gdb"] {
        for callee in [Callee::new(Type::Int), Callee::new(Type::Int).by(Convention::Cold)] {
            let rig = Rig::new(options);
            let entry = rig.compile(|b| {
                let result = b.call_routine(&Routine::new("throw", throw as _, &[], callee), &[]);
                b.ret(result);
            });
            let thrown = catch_unwind(AssertUnwindSafe(|| rig.run(entry, &mut []))).unwrap_err();
            assert_eq!(thrown.downcast_ref(), Some(&7));
        }
    }
}
