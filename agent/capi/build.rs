fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // The agent's threads and its handlers for `fork` outlive a `dlclose`.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libjitd.so.0,-z,nodelete");
}
