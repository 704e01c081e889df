//! Hashes the compiler's source, so that no build takes another's code from a cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| (path, bytes).hash(hasher));
    }
    let mut entries =
        fs::read_dir(path)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| add(entry, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // The lock file has the versions of the encoder and the register allocator. A packaged crate has its own.
    let paths = ["Cargo.toml", "Cargo.lock", "../Cargo.lock", "src"].map(Path::new);
    for path in paths.into_iter().filter(|it| it.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        add(path, &mut hasher)?;
    }
    println!("cargo::rustc-env=JITD_COMPILER_BUILD={:016x}", hasher.finish());
    Ok(())
}
