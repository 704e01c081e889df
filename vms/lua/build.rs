//! Builds PUC Lua from the `lua-src` crate, with `lua.patch` applied and `csrc/` beside it.

#[allow(dead_code, unused_imports)]
#[path = "src/abi/mod.rs"]
mod abi;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo:rerun-if-changed=lua.patch");
    println!("cargo:rerun-if-changed=csrc");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let source = out.join("lua");
    fs::create_dir_all(&source)?;
    for file in fs::read_dir(locate_stock_source(&out)?)? {
        let file = file?;
        fs::write(source.join(file.file_name()), fs::read(file.path())?)?;
    }
    apply_patch(&fs::read_to_string("lua.patch")?, &source)?;
    fs::write(source.join("ljit_files.h"), includes_of(&source)? + &includes_of("csrc".as_ref())?)?;
    fs::write(source.join("ljit_abicheck.h"), abi::static_assertions())?;

    // `checked/build.rs` compiles the same files again.
    println!("cargo::metadata=source={}", source.display());

    cc::Build::new()
        .file("csrc/whole.c")
        .includes([source.as_path(), Path::new("csrc")])
        .flags(["-include", "csrc/ljit_prefix.h"])
        .opt_level(2)
        // The same object serves `liblua`. These two make it no slower in an executable.
        .flag("-fno-semantic-interposition")
        .flag_if_supported("-mtls-dialect=gnu2")
        .force_frame_pointer(true)
        // GCC would otherwise merge the interpreter's dispatch jumps, which then predict badly.
        .flag_if_supported("-fno-crossjumping")
        .flag_if_supported("-fno-tree-tail-merge")
        .flag_if_supported("--param=max-goto-duplication-insns=32")
        .link_lib_modifier("+whole-archive")
        .try_compile("lua")?;
    // C modules find the Lua API in the executable.
    println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol=lua*");
    Ok(())
}

/// An `#include` of each C file in a folder, with Lua's core before its libraries.
fn includes_of(folder: &Path) -> Result<String> {
    let mut names = Vec::new();
    for file in fs::read_dir(folder)? {
        names.push(file?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.ends_with(".c") && name != "whole.c");
    names.sort_by_key(|name| (name.ends_with("lib.c") || name == "linit.c", name.clone()));
    Ok(names.iter().map(|name| format!("#include {name:?}\n")).collect())
}

/// `lua-src` does not tell where its files are, but the C preprocessor does.
fn locate_stock_source(out: &Path) -> Result<PathBuf> {
    let depfile = out.join("stock.d");
    let flags = env::var_os("CFLAGS").unwrap_or_default();
    // SAFETY: the build script has one thread.
    unsafe {
        env::set_var("CC_SHELL_ESCAPED_FLAGS", "1");
        env::set_var("CFLAGS", format!("-E -MMD -MF {depfile:?}"));
    }
    let preprocessed = lua_src::Build::new().out_dir(out.join("stock")).try_build(lua_src::Lua54);
    // SAFETY: the compiler jobs have ended, so there is one thread again.
    unsafe { env::set_var("CFLAGS", flags) };
    preprocessed?;

    let rule = fs::read_to_string(&depfile)?.replace("\\ ", "\0");
    let header = rule
        .split_whitespace()
        .find(|path| path.ends_with("/lprefix.h"))
        .ok_or("the preprocessor did not name Lua's source folder")?;
    Ok(Path::new(&header.replace('\0', " ")).with_file_name(""))
}

fn apply_patch(patch: &str, source: &Path) -> Result<()> {
    for section in patch.split("\n--- a/").skip(1) {
        let name = section.lines().next().unwrap_or_default();
        let text = format!("--- a/{}\n", section.trim_end_matches('\n'));
        let path = source.join(name);
        let patched = diffy::apply(&fs::read_to_string(&path)?, &diffy::Patch::from_str(&text)?)
            .map_err(|error| format!("lua.patch does not fit {name}: {error}"))?;
        fs::write(path, patched)?;
    }
    Ok(())
}
