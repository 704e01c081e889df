//! Recognizes the library functions that compile to inline code.

use std::ffi::CString;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Abs,
    Assert,
    Ceil,
    Floor,
    IpairsStep,
    Max,
    Min,
    Next,
    SetMetatable,
    Sqrt,
}

const EXPRESSIONS: [(Builtin, &str); 10] = [
    (Builtin::Abs, "math.abs"),
    (Builtin::Assert, "assert"),
    (Builtin::Ceil, "math.ceil"),
    (Builtin::Floor, "math.floor"),
    (Builtin::IpairsStep, "(ipairs {})"),
    (Builtin::Max, "math.max"),
    (Builtin::Min, "math.min"),
    (Builtin::Next, "next"),
    (Builtin::SetMetatable, "setmetatable"),
    (Builtin::Sqrt, "math.sqrt"),
];

static ADDRESSES: LazyLock<[usize; EXPRESSIONS.len()]> = LazyLock::new(|| {
    let chunk = format!("return {}", EXPRESSIONS.map(|(_, expression)| expression).join(","));
    let (chunk, mut found) = (CString::new(chunk).unwrap_or_default(), [0; EXPRESSIONS.len()]);
    // SAFETY: the chunk is terminated, `found` has the stated length, and errors are caught in C.
    unsafe {
        crate::abi::luaJ_findbuiltins(chunk.as_ptr(), found.as_mut_ptr(), found.len() as i32)
    };
    found
});

impl Builtin {
    pub fn at(address: usize) -> Option<Builtin> {
        ADDRESSES.iter().position(|&known| known == address).map(|index| EXPRESSIONS[index].0)
    }
}
