//! The library functions that have fast paths, and how a call's target is recognized as one.
//!
//! Lua's library functions are static, so their addresses are found by evaluating each expression
//! below in a scratch state. A program may rename or replace them, since only the address counts.

use once_cell::race::OnceBox;
use std::ffi::CString;

macro_rules! libraries {
    ($($library:ident { $($function:ident $expression:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin { $($library($library),)* }

        $(#[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $library { $($function,)* })*

        const EXPRESSIONS: &[(Builtin, &str)] =
            &[$($((Builtin::$library($library::$function), $expression),)*)*];
    };
}

libraries! {
    Basic {
        Assert "assert",
        GetMetatable "getmetatable",
        RawEqual "rawequal",
        RawGet "rawget",
        RawLen "rawlen",
        RawSet "rawset",
        Select "select",
        SetMetatable "setmetatable",
        ToNumber "tonumber",
        ToString "tostring",
        Type "type",
    }
    Control {
        Error "error",
        Pcall "pcall",
        Xpcall "xpcall",
        Yield "coroutine.yield",
    }
    Iteration {
        Ipairs "ipairs",
        IpairsStep "(ipairs {})",
        Next "next",
        Pairs "pairs",
    }
    Math {
        Abs "math.abs",
        Acos "math.acos",
        Asin "math.asin",
        Atan "math.atan",
        Ceil "math.ceil",
        Cos "math.cos",
        Deg "math.deg",
        Exp "math.exp",
        Floor "math.floor",
        Fmod "math.fmod",
        Log "math.log",
        Max "math.max",
        Min "math.min",
        Rad "math.rad",
        Sin "math.sin",
        Sqrt "math.sqrt",
        Tan "math.tan",
        ToInteger "math.tointeger",
        Type "math.type",
        Ult "math.ult",
    }
    TableLib {
        Concat "table.concat",
        Insert "table.insert",
        Move "table.move",
        Remove "table.remove",
        Unpack "table.unpack",
    }
    StringLib {
        Byte "string.byte",
        Char "string.char",
        Find "string.find",
        Format "string.format",
        Len "string.len",
        Match "string.match",
        Rep "string.rep",
        Sub "string.sub",
    }
}

type Addresses = [usize; EXPRESSIONS.len()];

fn addresses() -> &'static Addresses {
    static FOUND: OnceBox<Addresses> = OnceBox::new();
    FOUND.get_or_init(|| Box::new(find_addresses()))
}

fn find_addresses() -> Addresses {
    let expressions: Vec<_> = EXPRESSIONS.iter().map(|&(_, expression)| expression).collect();
    let chunk = format!("return {}", expressions.join(","));
    let (chunk, mut found) = (CString::new(chunk).unwrap_or_default(), [0; EXPRESSIONS.len()]);
    // SAFETY: the chunk is terminated, `found` has the stated length, and errors are caught in C.
    unsafe {
        crate::abi::luaJ_findbuiltins(chunk.as_ptr(), found.as_mut_ptr(), found.len() as i32)
    };
    found
}

impl Builtin {
    /// The expression and the address of each builtin. The first call finds them, which is slow.
    pub fn all() -> impl Iterator<Item = (&'static str, usize)> {
        EXPRESSIONS.iter().zip(addresses()).map(|(&(_, name), &address)| (name, address))
    }

    pub fn at(address: usize) -> Option<Builtin> {
        addresses().iter().position(|&known| known == address).map(|index| EXPRESSIONS[index].0)
    }

    pub fn address(self) -> usize {
        EXPRESSIONS.iter().position(|&(it, _)| it == self).map_or(0, |index| addresses()[index])
    }
}
