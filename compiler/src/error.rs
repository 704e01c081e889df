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
    #[error("the description of the VM's values is wrong: {0}")]
    Schema(String),
    /// A value is used where it is not defined. `made` and `used` are like `pc 3 of main`.
    #[error("invalid IR: {problem}")]
    Undefined { problem: String, made: String, used: String },
    #[error("invalid IR: {0}")]
    Invalid(String),
    #[error("cannot generate code: {0}")]
    Backend(String),
}

impl Error {
    pub(crate) fn after(self, phase: &str) -> Error {
        match self {
            // Only straight after the build can an undefined value be the host's doing.
            Error::Undefined { .. } if phase == "build" => self,
            Error::Invalid(problem) | Error::Undefined { problem, .. } => {
                Error::Invalid(format!("after {phase}: {problem}"))
            }
            other => other,
        }
    }

    /// The message for the author of a host, who has used the builder and has never seen the IR.
    pub fn for_host(&self) -> String {
        match self {
            Error::Undefined { made, used, .. } => format!(
                "the host uses a value from {made} at {used}, on a path that has not made it; \
                 keep it in a slot, or pass it with the jump to the label"
            ),
            Error::TooLarge(_) => format!("{self}; inline less, or split the function"),
            other => other.to_string(),
        }
    }
}
