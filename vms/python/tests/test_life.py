"""The JIT's threads and state, over the life of a process."""

import os
import site
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

HEAT = """
        import ctypes, os, sys, threading, time

        def heat():
            # Runs a new loop until it has been entered compiled.
            jitd = sys.modules.get("jitd")
            before = jitd and jitd.stats()["osr_entries"]
            code = compile("for i in range(100_000): pass", "hot", "exec")
            while jitd and jitd.stats()["osr_entries"] == before:
                exec(code, {})
"""


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
@pytest.mark.parametrize("start", ["task()", "threading.Thread(target=task).start()"])
def test_the_child_of_any_fork_compiles_and_ends(runner, fork, start):
    source = f"""
        def task():
            heat()
            child = {fork}()
            heat()
            if child:
                print(os.waitpid(child, 0)[1])
        {start}
    """
    run = runner.same(runner.write(HEAT + source), options="", env={"PYTHONWARNINGS": "ignore"})
    assert run.out == "0\n"


@pytest.mark.parametrize("options", ["", "sync", "off"])
def test_unshare_and_setns_find_one_thread(runner, options):
    source = """
        from os import setns, unshare
        for _ in range(10):
            if "off" not in os.environ["JITD"].split(","):
                heat()
            unshare(os.CLONE_VM)
            try:
                with open("/proc/self/ns/mnt") as namespace:
                    setns(namespace.fileno(), os.CLONE_NEWNS)
            except PermissionError:
                print("not allowed")
    """
    runner.same(str(runner.folder / runner.write(HEAT + source)), options=options)


def sleeps_by_thread(pid):
    counts = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            fields = dict(it.split(":", 1) for it in (task / "status").read_text().splitlines())
        except OSError:
            continue
        counts[fields["Name"].strip()] = int(fields["voluntary_ctxt_switches"])
    return counts


@pytest.fixture
def start(runner):
    started = []

    def start(source):
        command = [sys.executable, "-u", "-m", "jitd", runner.write(HEAT + source)]
        environment = os.environ | {"JITD": "socket=no-daemon"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=runner.folder, env=environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_a_blocked_process_has_no_thread_of_ours_and_compiles_again_later(start):
    process = start("""
        while True:
            heat()
            print("hot")
            input()
    """)
    for _ in range(2):
        assert process.stdout.readline() == "hot\n"
        deadline = time.monotonic() + 30
        while len(sleeps_by_thread(process.pid)) > 1:
            assert time.monotonic() < deadline, sleeps_by_thread(process.pid)
            time.sleep(0.1)
        print(file=process.stdin, flush=True)


def test_an_idle_event_loop_is_not_sampled_at_each_of_its_ticks(start):
    process = start("""
        heat()
        while True:
            for _ in range(20):
                time.sleep(0.1)
            print("tick")
    """)
    process.stdout.readline()
    before = sleeps_by_thread(process.pid)["jitd-sample"]
    process.stdout.readline()
    assert sleeps_by_thread(process.pid)["jitd-sample"] - before < 10


def test_an_embedder_can_start_python_again_with_or_without_the_jit(runner):
    runner.write(
        HEAT
        + """
        heat()
        def numbers():
            yield from range(100)
        assert sum(numbers()) == 4950
        sys.setprofile(lambda *_: None)
        sys.setprofile(None)
        os.unshare(os.CLONE_VM)
        import atexit, gc
        gc.set_threshold(1000)
        atexit._clear()
        print("jitd" in sys.modules, flush=True)
    """
    )
    # Not every CPython comes with a library, so the embedder replaces the program's `main`.
    embedder = """
        #include <Python.h>
        #include <dlfcn.h>
        static int embed(int count, char **settings) {
            for (int round = 1; round < count; round++) {
                setenv("JITD_PYTHON", settings[round], 1);
                Py_Initialize();
                if (PyRun_SimpleString("import program") != 0 || Py_FinalizeEx() != 0) return 1;
            }
            return 0;
        }
        int __libc_start_main(void *main, int n, char **words, void *a, void *b, void *c, void *d) {
            __typeof__(__libc_start_main) *start = dlsym(RTLD_NEXT, "__libc_start_main");
            return start(embed, n, words, a, b, c, d);
        }
    """
    build = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_config_var('INCLUDEPY')}"]
    subprocess.run([*build, runner.write(embedder, "embedder.c")], cwd=runner.folder, check=True)
    environment = {
        "LD_PRELOAD": "./a.out",
        "JITD": "socket=no-daemon",
        "PYTHONHOME": sys.base_prefix,
        "PYTHONPATH": ".",
        "PYTHONUSERBASE": str(Path(site.getsitepackages()[0]).parents[2]),
        "PYTHONMALLOC": "debug",
    }
    command = [sys.executable, "1", "1", "0", "1"]
    done = subprocess.run(
        command, cwd=runner.folder, env=environment, capture_output=True, timeout=60, check=False
    )
    assert (done.stderr, done.stdout, done.returncode) == (b"", b"True\nTrue\nFalse\nTrue\n", 0)


def test_a_hosts_own_fork_handlers_may_run_hot_code_and_change_it(runner):
    source = """
        import ctypes, os

        STEP = 1

        def total():
            result = 0
            for _ in range(1000):
                result += STEP
            return result

        @ctypes.PYFUNCTYPE(None)
        def handler():
            global STEP
            STEP += total() // 1000

        # They are older than jitd's, and so run between its own.
        libc = ctypes.PyDLL(None)
        getattr(libc, "__register_atfork")(handler, handler, handler, None)
        import jitd
        jitd.enable()
        for _ in range(400):
            total()
        if child := libc.fork():
            os.waitpid(child, 0)
        print(total(), jitd.stats()["invalidations"] > 0 or not child, flush=True)
    """
    run = runner.python(runner.write(source), options="sync,threshold=300")
    assert (run.err, run.out, run.status) == ("", "4000 True\n4000 True\n", 0)
    run.assert_compiled("total")
