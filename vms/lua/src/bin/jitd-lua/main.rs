fn main() { jitd_lua::new_state(true); }
