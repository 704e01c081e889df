//! The Lua module `jitd`.

use crate::harness::run;

#[test]
fn stats_and_options_are_those_of_the_process() {
    let program = "local jitd = require 'jitd'
      for _ = 1, 100 do end
      local options = jitd.options()
      print(jitd.stats().compiles, options.threshold, options.sync, options.off, options.service)";
    let with_jit = run("sync,threshold=20,service=shop", &["-e", program]);
    assert_eq!(with_jit.stdout, "1\t20\ttrue\tfalse\tshop\n");
    assert_eq!(run("off", &["-e", program]).stdout, "0\t5000\tfalse\ttrue\tnil\n");
}

#[test]
fn a_function_that_is_switched_off_is_neither_compiled_nor_inlined_until_it_is_on_again() {
    let program = "local jitd, mark = require 'jitd', require('harness').mark
      local leaf = load('return ... + 1', '=leaf')
      local twice = load('return function(x) return 2 * x end', '=twice')()
      local function loop() local s = 0 for i = 1, 500 do s = s + twice(leaf(i)) end return s end
      print(loop())
      jitd.off(twice) jitd.off(leaf) mark()
      print(loop(), loop())
      if arg[0] == 'on' then jitd.on(leaf) end
      print(loop())";
    for (then, compiles_of_leaf) in [("arg = {}", 0), ("arg = { [0] = 'on' }", 1)] {
        let run = run("sync,threshold=20", &["-e", then, "-e", program]);
        assert_eq!(run.stdout, "251500\n251500\t251500\n251500\n");
        run.check(run.log.contains("a function in it was switched off"), "no code was invalidated");
        let compiles =
            |name| run.events_after_mark("compile").filter(|it| it.contains(name)).count();
        assert_eq!((compiles(" leaf:"), compiles(" twice:")), (compiles_of_leaf, 0), "{}", run.log);
    }
}

#[test]
fn with_no_argument_the_caller_is_meant_and_anything_else_is_refused() {
    let program = "local jitd = require 'jitd'
      jitd.off()
      for _ = 1, 1000 do end
      print(jitd.stats().compiles, select(2, pcall(jitd.off, print)))";
    let output = run("sync,threshold=20", &["-e", program]).stdout;
    assert!(
        output.starts_with("0\tbad argument #1") && output.contains("Lua function expected"),
        "{output}"
    );
}

#[test]
fn a_hook_that_keeps_code_interpreted_is_named_in_the_log_and_by_the_module() {
    let program = "local jitd = require 'jitd'
      for _ = 1, 100 do end
      print(next(jitd.obstacles()))
      debug.sethook(function() end, 'l')
      for _ = 1, 20000 do end
      debug.sethook()
      print(next(jitd.obstacles()))";
    let run = run("sync,threshold=20", &["-e", program]);
    let cause = run.stdout.strip_prefix("nil\nhook\t").expect(&run.stdout).trim_end();
    assert!(cause.contains("debug hook") && run.log.contains(&format!("inactive: {cause}")));
}
