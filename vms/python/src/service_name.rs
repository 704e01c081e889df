//! Names a service after the application, module or script on Python's command line.

use jitd_agent::service_of_script;
use std::path::Path;

/// Python's own options that take a value.
const TAKES_VALUE: [char; 4] = ['c', 'm', 'W', 'X'];
/// Programs that serve an application, which an argument names as `module:attribute`.
const SERVERS: [&str; 6] =
    ["daphne", "granian", "gunicorn", "hypercorn", "uvicorn", "waitress-serve"];

enum Program<'a> {
    Script(&'a str),
    Module(&'a str),
}

/// Takes Python's options and its program off the front of its arguments. None for a command or the standard input.
fn take_program<'a>(arguments: &mut impl Iterator<Item = &'a str>) -> Option<Program<'a>> {
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix('-') {
            None => return Some(Program::Script(argument)),
            Some("") => return None,
            Some("-check-hash-based-pycs") => _ = arguments.next(),
            Some(long) if long.starts_with('-') => {}
            Some(letters) => {
                let Some(at) = letters.find(TAKES_VALUE) else { continue };
                let value = Some(&letters[at + 1..])
                    .filter(|it| !it.is_empty())
                    .or_else(|| arguments.next())?;
                match (&letters[at..=at], value) {
                    ("c", _) => return None,
                    ("m", module) if module != "jitd" => return Some(Program::Module(module)),
                    _ => {}
                }
            }
        }
    }
    None
}

/// Whether it is like `shop.wsgi:application` or `app:create()`, and not like `localhost:8000` or `unix:/run/socket`.
fn names_application(argument: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_alphabetic() || it == '_')
            && name.chars().all(|it| it.is_alphanumeric() || it == '_')
    };
    argument.split_once(':').is_some_and(|(module, rest)| {
        let attribute = rest.split('(').next().unwrap_or_default();
        !["unix", "python"].contains(&module)
            && module.split('.').chain(attribute.split('.')).all(is_name)
    })
}

/// `arguments` are `sys.orig_argv`.
pub fn service_of(arguments: &[String]) -> Option<String> {
    let mut arguments = arguments.iter().skip(1).map(String::as_str);
    let name = match take_program(&mut arguments)? {
        Program::Script(path) => service_of_script(Path::new(path))?,
        Program::Module(module) => module.into(),
    };
    let application =
        arguments.find(|it| SERVERS.contains(&name.as_str()) && names_application(it));
    Some(application.map_or(name, String::from))
}
