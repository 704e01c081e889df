//! NaN-boxed values.

/// The top 16 bits of each sort of value that is no float.
pub const INT_TAG: u16 = 0xFFF9;
pub const FALSE_TAG: u16 = 0xFFFA;
pub const TRUE_TAG: u16 = 0xFFFB;
pub const FUNCTION_TAG: u16 = 0xFFFC;

/// A float, or a tag above a 48-bit payload.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Value(pub u64);

impl Value {
    pub const FALSE: Value = Value::tagged(FALSE_TAG, 0);

    const fn tagged(tag: u16, payload: u64) -> Value {
        Value((tag as u64) << 48 | payload << 16 >> 16)
    }

    pub fn float(number: f64) -> Value {
        Value(number.to_bits())
    }

    pub fn int(number: i32) -> Value {
        Value::tagged(INT_TAG, number as u64)
    }

    pub fn bool(truth: bool) -> Value {
        Value::tagged(if truth { TRUE_TAG } else { FALSE_TAG }, 0)
    }

    /// A function is its index in the program.
    pub fn function(index: usize) -> Value {
        Value::tagged(FUNCTION_TAG, index as u64)
    }

    fn tag(self) -> u16 {
        (self.0 >> 48) as u16
    }

    pub fn as_int(self) -> Option<i32> {
        (self.tag() == INT_TAG).then_some(self.0 as i32)
    }

    pub fn as_number(self) -> Option<f64> {
        let float = (self.tag() < INT_TAG).then(|| f64::from_bits(self.0));
        float.or_else(|| self.as_int().map(f64::from))
    }

    pub fn as_function(self) -> Option<usize> {
        (self.tag() == FUNCTION_TAG).then_some(self.0 as u32 as usize)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.tag() {
            INT_TAG => write!(f, "{}", self.0 as i32),
            FUNCTION_TAG => write!(f, "function {}", self.0 as u32),
            FALSE_TAG | TRUE_TAG => write!(f, "{}", *self != Value::FALSE),
            _ => write!(f, "{:?}", f64::from_bits(self.0)),
        }
    }
}
