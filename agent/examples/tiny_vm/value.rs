//! NaN-boxed values, and their description for the compiler.

use jitd_agent::GuestValue;
use jitd_agent::ir::{Encoding, Kind, KindInfo, KindSet, Repr, ValueModel};

pub const FLOAT: Kind = Kind(0);
pub const INT: Kind = Kind(1);
pub const NIL: Kind = Kind(2);
pub const FALSE: Kind = Kind(3);
pub const TRUE: Kind = Kind(4);
pub const FUNCTION: Kind = Kind(5);

pub const NUMBERS: KindSet = KindSet::of(&[INT, FLOAT]);
pub const FALSY: KindSet = KindSet::of(&[NIL, FALSE]);

const fn tag(kind: Kind) -> u16 {
    Encoding::NAN_TAG + kind.0 as u16
}

pub fn model() -> ValueModel {
    let kinds = vec![
        KindInfo::new("float", tag(FLOAT), Repr::Float),
        KindInfo::new("int", tag(INT), Repr::Int),
        KindInfo::new("nil", tag(NIL), Repr::Unit),
        KindInfo::new("false", tag(FALSE), Repr::Unit),
        KindInfo::new("true", tag(TRUE), Repr::Unit),
        KindInfo::new("function", tag(FUNCTION), Repr::Int),
    ];
    ValueModel { encoding: Encoding::NanBoxed, kinds }
}

/// A float, or a tag above a 48-bit payload.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Value(u64);

impl Value {
    pub const NIL: Value = Value::tagged(NIL, 0);

    const fn tagged(kind: Kind, payload: u64) -> Value {
        Value((tag(kind) as u64) << 48 | payload << 16 >> 16)
    }

    pub fn float(number: f64) -> Value {
        Value(number.to_bits())
    }

    pub fn int(number: i32) -> Value {
        Value::tagged(INT, number as u64)
    }

    pub fn bool(truth: bool) -> Value {
        Value::tagged(if truth { TRUE } else { FALSE }, 0)
    }

    /// A function is its index in the program.
    pub fn function(index: usize) -> Value {
        Value::tagged(FUNCTION, index as u64)
    }

    pub fn kind(self) -> Kind {
        Kind(((self.0 >> 48) as u16).saturating_sub(Encoding::NAN_TAG) as u8)
    }

    pub fn payload(self) -> i32 {
        self.0 as i32
    }

    pub fn as_int(self) -> Option<i32> {
        (self.kind() == INT).then(|| self.payload())
    }

    pub fn as_number(self) -> Option<f64> {
        let float = (self.kind() == FLOAT).then(|| f64::from_bits(self.0));
        float.or(self.as_int().map(f64::from))
    }

    pub fn as_function(self) -> Option<usize> {
        (self.kind() == FUNCTION).then(|| self.payload() as usize)
    }
}

impl From<GuestValue> for Value {
    fn from(GuestValue { kind, payload }: GuestValue) -> Value {
        if kind == FLOAT { Value(payload) } else { Value::tagged(kind, payload) }
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.kind() {
            FLOAT => write!(f, "{:?}", f64::from_bits(self.0)),
            INT => write!(f, "{}", self.payload()),
            FUNCTION => write!(f, "function {}", self.payload()),
            kind => write!(f, "{}", model().info(kind).name),
        }
    }
}
