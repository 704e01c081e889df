/// Why a unit could not be built, read or compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the unit has more than {0} nodes")]
    TooLarge(usize),
    #[error("there is no memory to compile the unit")]
    NoMemory,
    /// `call` is the builder's method or the op, and `function` the one that was being translated.
    #[error("the host misused `{call}` at pc {pc} of {function}: {problem}")]
    Misuse { call: String, function: String, pc: u32, problem: String },
    /// Build the unit again, with these passed to [`crate::build::Builder::expect_escape`].
    #[error("objects that were kept virtual escape in a loop")]
    Escaped(Vec<crate::ir::Site>),
    #[error("line {line}, column {column}: {problem}")]
    Syntax { line: usize, column: usize, problem: String },
    #[error("invalid IR: {0}")]
    Invalid(String),
    #[error("cannot generate code: {0}")]
    Backend(String),
}

impl Error {
    pub(crate) fn after(self, phase: &str) -> Error {
        match self {
            Error::Invalid(problem) => Error::Invalid(format!("after {phase}: {problem}")),
            other => other,
        }
    }
}
