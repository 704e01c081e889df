//! The languages that a suite can be written in.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Lua,
    Python,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lua => "Lua",
            Self::Python => "Python",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Lua => "lua",
            Self::Python => "py",
        }
    }
}
