//! The command line, checked as a whole before any of it runs.

use std::ffi::CStr;

const OPTION_LIST: &str = "\
Available options are:
  -e stat   execute string 'stat'
  -i        enter interactive mode after executing 'script'
  -l mod    require library 'mod' into global 'mod'
  -l g=mod  require library 'mod' into global 'g'
  -v        show version information
  -E        ignore environment variables
  -W        turn warnings on
  --        stop handling options
  -         stop handling options and execute stdin";

#[derive(Default)]
pub struct Options<'a> {
    pub steps: Vec<Step<'a>>,
    pub script: Option<Script<'a>>,
    pub interactive: bool,
    pub show_version: bool,
    pub ignore_environment: bool,
}

/// An option whose place among the others matters.
pub enum Step<'a> {
    Execute(&'a [u8]),
    Require { global: &'a [u8], module: &'a [u8] },
    EnableWarnings,
}

pub struct Script<'a> {
    /// Which argument names the script.
    pub position: usize,
    /// `None` is standard input.
    pub path: Option<&'a CStr>,
}

pub enum UsageError<'a> {
    Unrecognized(&'a [u8]),
    NeedsArgument(&'a [u8]),
}

impl<'a> Options<'a> {
    /// Parses `arguments`, of which the first is the program's name.
    pub fn parse(arguments: &[&'a CStr]) -> Result<Self, UsageError<'a>> {
        let mut options = Self::default();
        let mut rest = arguments.iter().copied().enumerate().skip(1);
        while let Some((position, argument)) = rest.next() {
            let option = argument.to_bytes();
            let mut operand = |attached: &'a [u8]| match attached {
                [] => rest
                    .next()
                    .map(|(_, next)| next.to_bytes())
                    .filter(|next| !next.starts_with(b"-"))
                    .ok_or(UsageError::NeedsArgument(option)),
                _ => Ok(attached),
            };
            match option {
                b"-i" => (options.interactive, options.show_version) = (true, true),
                b"-v" => options.show_version = true,
                b"-E" => options.ignore_environment = true,
                b"-W" => options.steps.push(Step::EnableWarnings),
                [b'-', b'e', code @ ..] => options.steps.push(Step::Execute(operand(code)?)),
                [b'-', b'l', name @ ..] => options.steps.push(Step::require(operand(name)?)),
                b"--" => {
                    options.script =
                        rest.next().map(|(position, path)| Script { position, path: Some(path) });
                    break;
                }
                [b'-', _, ..] => return Err(UsageError::Unrecognized(option)),
                _ => {
                    let path = (option != b"-").then_some(argument);
                    options.script = Some(Script { position, path });
                    break;
                }
            }
        }
        Ok(options)
    }

    /// Whether standard input is the program, for want of anything else to do.
    pub fn defaults_to_stdin(&self) -> bool {
        let executes = self.steps.iter().any(|step| matches!(step, Step::Execute(_)));
        self.script.is_none() && !executes && !self.show_version
    }
}

impl<'a> Step<'a> {
    fn require(operand: &'a [u8]) -> Self {
        let find = |mark| operand.iter().position(|&byte| byte == mark);
        match (find(b'='), find(b'-')) {
            (Some(at), _) => Self::Require { global: &operand[..at], module: &operand[at + 1..] },
            // What follows a hyphen is the module's version.
            (None, Some(at)) => Self::Require { global: &operand[..at], module: operand },
            (None, None) => Self::Require { global: operand, module: operand },
        }
    }
}

impl UsageError<'_> {
    /// The complaint, followed by the usage text.
    pub fn message(&self, program: &[u8]) -> Vec<u8> {
        let complaint: [&[u8]; 3] = match self {
            Self::Unrecognized(option) => [b"unrecognized option '", option, b"'"],
            Self::NeedsArgument(option) => [b"'", option, b"' needs argument"],
        };
        let usage =
            [b"\nusage: ", program, b" [options] [script [args]]\n", OPTION_LIST.as_bytes()];
        [complaint.concat(), usage.concat()].concat()
    }
}
