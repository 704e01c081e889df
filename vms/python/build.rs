//! Compiles the C runtime against the headers of the CPython that the wheel is for, and has those
//! headers say where things lie in memory.

fn main() {
    #[cfg(feature = "extension")]
    extension::build();
}

#[cfg(feature = "extension")]
mod extension {
    use std::path::{Path, PathBuf};
    use std::process::Command;

    fn output_of(command: &mut Command) -> String {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        assert!(output.status.success(), "{command:?}: {}", output.stderr.escape_ascii());
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn build() {
        println!("cargo::rerun-if-changed=csrc");
        let python = pyo3_build_config::get().executable().expect("PYO3_PYTHON names a CPython");
        let query = "import sysconfig; print(sysconfig.get_path('include'), end='')";
        let headers = PathBuf::from(output_of(Command::new(python).args(["-c", query])));
        let mut c = cc::Build::new();
        c.include(&headers).include(headers.join("internal")).define("NDEBUG", None).opt_level(2);
        c.flags(["-fno-plt", "-fno-strict-aliasing", "-fno-omit-frame-pointer"]);
        c.flags([
            "-fvisibility=hidden",
            "-Wno-unused-parameter",
            "-Wno-missing-field-initializers",
        ]);

        let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        let (source, printer) = (Path::new("csrc/layout.c"), out.join("layout"));
        output_of(c.get_compiler().to_command().arg(source).arg("-o").arg(&printer));
        let layout = output_of(&mut Command::new(printer));
        std::fs::write(out.join("layout.rs"), layout).expect("OUT_DIR is writable");

        let files = std::fs::read_dir("csrc").expect("csrc exists").flatten().map(|it| it.path());
        c.files(files.filter(|file| file.extension() == Some("c".as_ref()) && file != source));
        c.compile("runtime");
    }
}
