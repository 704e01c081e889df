//! Makes a private temporary folder whose path can go in `JITD`, where a comma would end the
//! option.

use anyhow::{Context, Result, ensure};

pub fn private_folder() -> Result<tempfile::TempDir> {
    let only_ours = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("jitd-")
        .permissions(only_ours)
        .tempdir()
        .context("cannot make a temporary folder")?;
    ensure!(
        !folder.path().as_os_str().as_encoded_bytes().contains(&b','),
        "JITD cannot name {}; set TMPDIR to a path with no comma",
        folder.path().display()
    );
    Ok(folder)
}
