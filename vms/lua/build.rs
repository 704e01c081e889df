//! Builds PUC Lua from the `lua-src` crate, with `lua.patch` applied and `csrc/` beside it.

#[allow(dead_code, unused_imports)]
#[path = "src/abi/mod.rs"]
mod abi;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Lua's default module folders, with the ones that Debian adds.
const LUA_PATH: &str = "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
    /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
    /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua";
const LUA_CPATH: &str = "/usr/local/lib/lua/5.4/?.so;/usr/lib/x86_64-linux-gnu/lua/5.4/?.so;\
    /usr/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so";

fn main() -> Result<()> {
    println!("cargo:rerun-if-changed=lua.patch");
    println!("cargo:rerun-if-changed=csrc");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let source = out.join("lua");
    fs::create_dir_all(&source)?;
    for file in files_in(&locate_stock_source(&out)?)? {
        fs::write(source.join(file.file_name().ok_or("nameless file")?), fs::read(&file)?)?;
    }
    apply_patch(&fs::read_to_string("lua.patch")?, &source)?;
    fs::write(source.join("ljit_abicheck.h"), abi::static_assertions())?;

    let settings = out.join("settings.h");
    fs::write(
        &settings,
        format!(
            "#define LUA_USE_LINUX\n#define LUA_COMPAT_5_3\n\
             #define LUA_PATH_DEFAULT {LUA_PATH:?}\n#define LUA_CPATH_DEFAULT {LUA_CPATH:?}\n"
        ),
    )?;
    // `checked/build.rs` compiles the same files again.
    println!("cargo::metadata=source={}", source.display());
    println!("cargo::metadata=settings={}", settings.display());

    cc::Build::new()
        .file("csrc/whole.c")
        .includes([source.as_path(), Path::new("csrc")])
        .flag("-include")
        .flag(&settings)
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

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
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
