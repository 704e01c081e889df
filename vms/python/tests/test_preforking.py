"""A master compiles inherited profiles before it forks, though it has never run the code."""

import pytest

SERVER = """
    import functools, gc, os, re, sys, jitd

    class Base:
        def __init__(self, name):
            self.name = name

        def greet(self):
            return self.name.upper()

        def __del__(self):
            global finalized
            finalized += 1

    class Guest(Base):
        def __init__(self, name):
            super().__init__(name)
            self.visits = 1

        @functools.cached_property
        def initial(self):
            return self.name[0]

    WORD, finalized = re.compile("[a-z]+"), 0

    def handle(text):
        guests = (Guest(word) for word in WORD.findall(text))
        return [(it.greet(), it.initial, len(vars(it))) for it in guests]

    def work():
        results = set(map(repr, map(handle, ["ab cde"] * 300)))
        print(results, finalized, flush=True)

    def serve():
        before = jitd.stats()["compiles"]
        work()
        after = jitd.stats()
        print(f"compiled {after['compiles'] - before}, entered {after['call_entries']}", flush=True)
        os._exit(0)

    if sys.argv[1] == "learn":
        work()
        sys.exit()
    if sys.argv[1] == "freeze":
        gc.freeze()
    for _ in range(2):
        if os.fork() == 0:
            serve()
        os.wait()
    print(finalized)
"""


@pytest.mark.parametrize("mode", ["plain", "freeze"])
def test_workers_start_with_code(runner, mode):
    program = runner.write(SERVER)
    learned = runner.jitd(program, "learn", options="sync,threshold=200,save-profile=saved")
    run = runner.jitd(program, mode, options="sync,verify,profile=saved")
    assert (run.status, run.err) == (0, "")
    *workers, finalized_in_master = run.out.splitlines()
    assert workers[0::2] == learned.out.splitlines() * 2 and finalized_in_master == "0"
    for line in workers[1::2]:
        assert line.startswith("compiled 0,") and not line.endswith("entered 0")
    assert len(run.events("compile", "handle ")) == 1
    assert len(run.events("deopt")) < 10


def test_without_saved_profiles_a_fork_compiles_nothing(runner):
    run = runner.jitd(runner.write(SERVER), "plain", options="sync")
    assert run.out.count("compiled 0, entered 0") == 2 and not run.events("compile", "handle ")


def test_a_fork_before_the_program_is_loaded_leaves_the_compiles_to_a_later_one(runner):
    program = runner.write(SERVER)
    runner.jitd(program, "learn", options="sync,threshold=200,save-profile=saved")
    source = f"""
        import os, runpy
        for _ in range(2):
            if os.fork():
                os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        runpy.run_path("{program}")
    """
    run = runner.jitd(runner.write(source, "daemon.py"), "plain", options="sync,profile=saved")
    assert (run.status, run.err) == (0, "")
    assert len(run.events("compile", "handle ")) == 1 and "entered 0" not in run.out


def test_a_child_that_has_all_the_mappings_it_may_can_still_patch_shared_code(runner):
    source = """
        import contextlib, mmap, os

        FACTOR, functions = 1, []
        for index in range(100):
            exec(f"functions.append(lambda n: sum(i * FACTOR + {index} for i in range(n)))")
            assert all(functions[-1](3) == 3 + 3 * index for _ in range(30))
        if os.fork() == 0:
            maps = [None] * min(int(open("/proc/sys/vm/max_map_count").read()), 1 << 21)
            with contextlib.suppress(OSError):
                for index in range(len(maps)):
                    maps[index] = mmap.mmap(-1, 4096)
            FACTOR = 2
            results = [function(3) for function in functions]
            os._exit(results != [6 + 3 * index for index in range(100)])
        assert os.wait()[1] == 0 and functions[0](3) == 3
    """
    assert len(runner.passes(source).events("invalidate")) >= 100


def test_a_fork_within_a_handler_of_another_gets_no_warning_of_threads(runner):
    source = """
        import os

        def fork():
            if os.fork() == 0:
                os._exit(0)
            os.wait()

        def fork_once():
            if due:
                due.pop()()

        due = [fork]
        os.register_at_fork(after_in_parent=fork_once)
        fork()
        assert not due
    """
    runner.passes(source, options="")
