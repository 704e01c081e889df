//! The JIT stays within what the process has, and stops where it does not pay.

use crate::harness::{JITD_LUA, Process, Run, run};

#[test]
fn a_small_native_stack_still_holds_the_deepest_nesting_of_c_calls() {
    let program = "local function descend(n)
        if n == 0 then return (('x'):gsub('.', function() return descend(3000) end)) end
        return descend(n - 1) .. ''
      end
      print((pcall(descend, 10)))";
    let arguments = ["-c", r#"ulimit -s 512 && exec "$0" -e "$1""#, JITD_LUA, program];
    let run = Process::start("sh", "sync", &arguments).finish();
    assert_eq!(run.stdout, "false\n");
    run.assert_compiled("descend");
}

#[test]
fn a_limit_on_the_size_of_files_kills_nothing() {
    let program = "local sum = 0 for i = 1, 1e5 do sum = sum + i end print(sum)";
    // The pipes of `output` have no size, but the counter page and the profile are files.
    let script = r#"ulimit -f 0 && exec "$0" -e "$1""#;
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script, JITD_LUA, program]).current_dir(folder.path());
    command.env("JITD", "sync,log,socket=none,save-profile=saved,code-cache=code");
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && output.stdout == b"5000050000\n", "{log}");
    assert!(log.contains("jitd: compile") && log.contains("file too large"), "{log}");
}

#[test]
fn few_of_the_chunks_that_keep_dying_are_compiled() {
    let program = "require(\"harness\").mark()
      for _ = 1, 2000 do load('local s = 0 for i = 1, 20000 do s = s + i end')() end";
    let run = run("sync", &["-e", program]);
    let compiles = run.events_after_mark("compile").count();
    assert!((1..500).contains(&compiles), "{compiles} compiles of 2000 chunks");
}

#[test]
fn a_huge_function_waits_for_its_compile_well_past_the_threshold() {
    let program =
        "local huge = load('local s = ... ' .. ('s = s + 1 '):rep(20000) .. 'return s', '=huge')
      for i = 1, 1000 do huge(i) end";
    let compiles = |options| run(options, &["-e", program]).log.contains(" huge:");
    assert_eq!(["threshold=200", "threshold=200,sync"].map(compiles), [false, true]);
}

#[test]
fn the_tables_for_exits_count_as_code_memory() {
    let run = run("sync", &["-e", "local t = { 0 } for i = 1, 20000 do t[1] = t[1] + i end"]);
    let instructions =
        |line: &str| line.split_once(" bytes in ")?.0.rsplit(' ').next()?.parse::<u64>().ok();
    let instructions: u64 = run.log.lines().filter_map(instructions).sum();
    run.check(0 < instructions && instructions < run.stat("peak_code_bytes"), "no tables");
}

#[test]
fn files_that_are_left_to_the_collector_are_closed_in_time() {
    let program = "for i = 1, 100000 do kept = { i } end
      local function head(path) return assert(io.open(path)):read(1) end
      for i = 1, 20000 do kept = { head('harness.lua'), i .. 'x' } end";
    for mode in ["", "collectgarbage('incremental')"] {
        let script = r#"ulimit -n 1024 && exec "$0" -e "$1" -e "$2""#;
        let run = Process::start("sh", "sync", &["-c", script, JITD_LUA, mode, program]).finish();
        run.check(run.status.success(), "the program failed");
        run.assert_compiled("(command line)");
    }
}

#[test]
fn large_garbage_leads_to_a_major_collection() {
    let program = "for _ = 1, 200000 do garbage = {} end
      local text, held = ('z'):rep(40000), {}
      local weak = setmetatable({ held }, { __mode = 'v' })
      collectgarbage()
      held = nil
      for i = 1, 5000 do garbage = text .. text .. text .. text .. i end
      print(weak[1])";
    for options in ["off", "sync"] {
        let run = run(options, &["-e", program]);
        assert_eq!(run.stdout, "nil\n", "{options}");
        if options == "sync" {
            run.assert_compiled("(command line)");
        }
    }
}

#[test]
fn the_penalty_of_a_global_that_kept_changing_fades() {
    let program = "local harness, log = require 'harness', os.getenv('JITD'):match('log=([^,]+)')
      local function loop(n) for _ = 1, n do answer() end end
      require('jitd').off()
      repeat
        answer = answer == os.clock and os.time or os.clock
        for _ = 1, 4 do
          loop(1000)
          harness.settle()
        end
        local file <close> = assert(io.open(log))
      until file:read('a'):find('invalidate loop[^\\n]*a penalty has faded')";
    run("threshold=2", &["-e", program]).assert_compiled("loop");
}

#[test]
fn short_coroutines_stay_in_compiled_code_after_they_yield() {
    // Only compiled code can leave because of the float, which comes with the last resume of all.
    let program =
        "local function add() local sum = 0 for _ = 1, 50 do sum = sum + coroutine.yield() end end
      for round = 1, 2000 do
        local step = coroutine.wrap(add)
        for i = 0, 50 do step(round * i == 100000 and 0.5 or i) end
      end";
    let run = run("sync", &["-e", program]);
    let has_left = |line: &str| line.contains("deopt add ") && line.contains("saw float");
    run.check(run.log.lines().any(has_left), "the resumed frame was interpreted");
    run.check(run.stat("osr_entries") < 4000, "a resumed frame had to enter its code again");
}

#[test]
fn coroutines_take_about_the_memory_that_they_take_in_the_interpreter() {
    let program =
        "local function descend(n) return n > 0 and 1 + descend(n - 1) or coroutine.yield() end
      collectgarbage('stop')
      for _ = 1, 5000 do coroutine.wrap(descend)(8) end
      print(collectgarbage('count') // 1)";
    let [interpreted, compiled] = ["off", "sync"].map(|options| run(options, &["-e", program]));
    let kib = |run: &Run| run.stdout.trim().parse::<f64>().unwrap();
    compiled.assert_compiled("descend");
    compiled.check(kib(&compiled) < 2.0 * kib(&interpreted), &compiled.stdout);
}

#[test]
fn forced_deopts_of_any_period_leave_the_collector_running() {
    let program = "local weak = setmetatable({ {} }, { __mode = 'v' })
      collectgarbage('incremental', 1000)
      for _ = 1, 1000000 do local garbage = {} end
      print(weak[1], collectgarbage('count') < 10000)";
    for period in 1..=4 {
        let run = run(&format!("sync,threshold=2,deopt-every={period}"), &["-e", program]);
        assert_eq!(run.stdout, "nil\ttrue\n", "deopt-every={period}");
        run.assert_compiled("(command line)");
    }
}

#[test]
fn a_finalizer_that_is_due_on_a_full_stack_does_not_spoil_the_overflow_error() {
    let program = "local deepest, collects_from = 0, math.huge
      local function descend(depth)
        deepest = depth
        if depth > collects_from then
          setmetatable({}, { __gc = type })
          collectgarbage('step')
        end
        return 1 + descend(depth + 1)
      end
      pcall(descend, 1)
      collects_from = deepest - 20
      print(select(2, pcall(descend, 1)))";
    for options in ["off", "sync"] {
        let message = run(options, &["-e", program]).stdout;
        assert!(message.ends_with(": stack overflow\n"), "{options}: {message}");
    }
}

fn last_chunks_compiled(run: &Run) -> usize {
    run.events_after_mark("compile").filter(|line| line.contains("chunk:0")).count()
}

#[test]
fn dropped_chunks_are_freed_under_a_running_loop_and_across_errors() {
    let run = run("sync,threshold=2,code-limit=1M", &["limits/churn.lua", "5000"]);
    assert_eq!(run.stdout, "true\n");
    run.assert_compiled("main chunk limits/churn.lua");
    run.check(run.stat("compiles") > 5000 && run.stat("evictions") == 0, "code was not freed");
    run.check(last_chunks_compiled(&run) == 10, "compiling stopped");
}

#[test]
fn live_chunks_are_evicted_and_the_functions_that_call_them_are_not() {
    let run = run("sync,threshold=2,code-limit=64K", &["limits/churn.lua", "3000", "1000"]);
    assert_eq!(run.stdout, "true\n");
    run.assert_compiled("limits/churn.lua:7");
    run.check(run.stat("evictions") > 2000 && run.stat("peak_code_bytes") <= 64 << 10, "no limit");
    let evicts_a_caller = |line: &str| line.contains(" evict ") && line.contains("churn.lua");
    run.check(!run.log.lines().any(evicts_a_caller), "hot code was evicted");
    run.check(last_chunks_compiled(&run) == 10, "compiling stopped");
}

#[test]
fn a_function_that_only_compiled_code_calls_is_not_taken_for_cold() {
    let program = "local function depth(n) return n > 0 and 1 + depth(n - 1) or 0 end
      local chunks = {}
      for n = 1, 2000 do
        if n == 200 then require('harness').mark() end
        chunks[n] = load('return ' .. depth(3), '=chunk')
        for _ = 1, 4 do chunks[n]() end
      end";
    let run = run("sync,threshold=2,code-limit=64K", &["-e", program]);
    run.assert_compiled("depth");
    let evicted: Vec<_> = run.events_after_mark("evict").collect();
    run.check(evicted.len() > 1000, "too little was evicted");
    run.check(!evicted.iter().any(|line| line.contains("depth")), "hot code was evicted");
}

#[test]
fn code_is_compiled_in_a_small_address_space() {
    let program = "local s = 0 for i = 1, 10000 do s = s + i end print(s)";
    let arguments = ["-c", r#"ulimit -v 65536 && exec "$0" -e "$1""#, JITD_LUA, program];
    let run = Process::start("sh", "sync", &arguments).finish();
    assert_eq!(run.stdout, "50005000\n");
    run.assert_compiled("(command line)");
}

fn run_repeated(statement: &str, times: u32) -> Run {
    let program = format!(
        "local f = load('local t, a = ... ' .. ('{statement} '):rep({times}) .. 'return a', '=big')
        for i = 1, 3 do io.write(select(2, pcall(f, {{ 2, x = 1 }}, i)), ' ') end"
    );
    run("sync,threshold=2", &["-e", &program])
}

#[test]
fn a_function_or_a_unit_past_its_limit_is_declined_with_the_reason() {
    for (times, limit) in [(130_000, "500000 instructions"), (20_000, "400000 nodes")] {
        let run = run_repeated("a = t[1] + t.x", times);
        assert_eq!(run.stdout, "3 3 3 ");
        run.check(run.log.contains(limit) && run.stat("compile_failures") == 1, limit);
    }
}

#[test]
fn long_chains_compile_in_a_small_native_stack() {
    for statement in ["a = a * 3 + 1", "a = not a", "if a then a = t[1] end", "t.x = a a = t.x"] {
        let program = format!(
            "local f = load('local t, a = ... ' .. ('{statement} '):rep(4000) .. 'return a', '=big')
            for i = 1, 3 do pcall(f, {{ 2, x = 1 }}, i) end"
        );
        let arguments = ["-c", r#"ulimit -s 256 && exec "$0" -e "$1""#, JITD_LUA, &program];
        let run = Process::start("sh", "sync,threshold=2", &arguments).finish();
        run.check(run.status.success(), "the program failed");
        run.assert_compiled("big");
    }
}

#[test]
fn an_entry_deep_in_a_nest_compiles_and_the_outer_loops_follow() {
    let program = "local level = 'for i = 1, t[%d] do ' .. ('a = (a + i) * 3 & 1023 '):rep(40)
      local text, trips = 'local a, t = 0, ... ', {}
      for depth = 1, 40 do
        text, trips[depth] = text .. level:format(depth), depth % 13 == 1 and 12 or 1
      end
      print(load(text .. ('end '):rep(40) .. 'return a', '=nest')(trips))";
    let (reference, run) =
        (run("off", &["-e", program]), run("sync,threshold=8", &["-e", program]));
    run.assert_prints_as(&reference);
    run.assert_compiled("nest");
    let stops = run.log.lines().filter(|line| line.ends_with(": size")).count();
    run.check((1..100).contains(&stops), &format!("{stops} exits at an outer loop"));
}

#[test]
fn an_exit_has_the_value_of_each_of_many_changed_locals() {
    let program = "local function each(text) return (('@'):rep(120):gsub('()@', text)) end
      local f = load('local n = ... ' .. each('local v%1 = n + %1 ') .. 'for i = 1, 30 do '
        .. each('v%1 = v%1 + i ') .. 'if i == 25 then v60 = v60 + 0.5 end end return 0'
        .. each(', v%1'), '=wide')
      for n = 1, 3 do print(f(n)) end";
    let run = run("sync,threshold=8,verify", &["-e", program]);
    run.assert_prints_as(&crate::harness::run("off", &["-e", program]));
    run.assert_compiled("wide");
}

#[test]
fn a_forced_deopt_never_repeats_the_change_of_a_table_that_was_put_off() {
    let program = "local wrong = 0
      for i = 1, 500 do
        if table.remove({ 1, 2, 3, -i }) ~= -i then wrong = wrong + 1 end
        local list = { 1, 2 }
        table.insert(list, 1, i)
        if #list ~= 3 then wrong = wrong + 1 end
      end
      print(wrong)";
    for period in 1..=20 {
        let run = run(&format!("sync,threshold=12,deopt-every={period}"), &["-e", program]);
        assert_eq!(run.stdout, "0\n", "deopt-every={period}");
        run.assert_compiled("(command line)");
    }
}
