//! Lua with its JIT, as an archive. The Makefile links it, because a `cdylib` can neither export the
//! functions of C nor give them the version that Debian's programs ask for.

#[global_allocator]
static ALLOCATOR: jitd_lua::Allocator = jitd_lua::Allocator;
