//! Runs Lua programs in `jitd-lua-checked`, which collects at every chance and checks its heap.

mod checker;
mod programs;
mod run;
