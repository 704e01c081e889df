//! The name that a program's metrics and profiles get if the option `service` gives none.

use std::path::Path;

/// Many programs have a script of one of these names, so its folder has to tell them apart.
const USUAL_SCRIPTS: [&str; 9] =
    ["__main__", "app", "cli", "index", "init", "main", "manage", "run", "server"];
/// These folders say nothing of a program. Nor does one with a digit, which is likely to change with each release.
const USUAL_FOLDERS: [&str; 6] = ["app", "bin", "current", "releases", "scripts", "src"];

/// The name of the service that a script runs, for [`Options::program`](crate::Options::program). That is its file's
/// name, after its folder's if it is as usual as `main.py`.
pub fn service_of_script(path: &Path) -> Option<String> {
    let (name, stem) = (path.file_name()?.to_string_lossy(), path.file_stem()?);
    if !USUAL_SCRIPTS.iter().any(|usual| stem == *usual) {
        return Some(name.into());
    }
    let path = std::path::absolute(path).ok()?;
    let mut folders = path.ancestors().skip(1).filter_map(|it| it.file_name()?.to_str());
    let folder = folders
        .find(|it| !USUAL_FOLDERS.contains(it) && !it.contains(|it: char| it.is_ascii_digit()));
    Some(folder.map_or_else(|| name.to_string(), |folder| format!("{folder}/{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usual_name_gets_the_folder_that_outlasts_a_release() {
        let name = |path| service_of_script(Path::new(path)).unwrap();
        assert_eq!(name("/srv/shop/orders.lua"), "orders.lua");
        assert_eq!(name("/usr/bin/prosody"), "prosody");
        assert_eq!(name("/srv/shop/main.py"), "shop/main.py");
        assert_eq!(name("/srv/blog/releases/20270102/src/manage.py"), "blog/manage.py");
        assert_eq!(name("/app/main.py"), "main.py");
    }
}
