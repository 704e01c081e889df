"""Real uWSGI, which forks its workers from C and kills those that are slow to end.

It is the `uwsgi` program where CPython has a shared library to link that with. Otherwise it is
`pyuwsgi`, the same server as an extension module. `JITD_TEST_JITD` is the path of `jitd`.
"""

import contextlib
import importlib.util
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

# Only a failing test waits this long.
PATIENCE = 90
# uWSGI kills a worker that has not ended after so many seconds, and logs that.
MERCY = 30
WORKERS = (1, 2)
TROUBLE = r"NO MERCY|too much time|DAMN|Segmentation|Traceback|Fatal|panicked|killed by"

APPLICATION = """
    import json
    import os
    import sys

    def work(n):
        total = 0
        for i in range(n):
            total += i & 3
        return total

    def counts():
        return sys.modules["jitd"].stats() if "jitd" in sys.modules else {}

    inherited = {}

    def application(environ, start_response):
        inherited.update(inherited or counts())
        total = sum(work(1000) for _ in range(200))
        now = counts()
        names = ("compiles", "call_entries", "osr_entries")
        stats = {name: now[name] - inherited[name] for name in names} if now else None
        start_response("200 OK", [])
        return [json.dumps({"pid": os.getpid(), "total": total, "stats": stats}).encode()]
"""


def wait_for(probe, explain):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def started(command, folder, log, env):
    """Runs a process, and in the end kills whatever is left of it and its children."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("JITD")}
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=inherited | env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Server:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def log(self):
        return (self.folder / "uwsgi.log").read_text()

    def wait_for_workers(self, generation):
        """Returns the PIDs of the workers, once they have been started for the nth time."""

        def started_last():
            pids = re.findall(r"spawned uWSGI worker \d+ \(pid: (\d+)", self.log())
            return len(pids) == generation * len(WORKERS) and pids[-len(WORKERS) :]

        return [int(pid) for pid in wait_for(started_last, self.log)]

    def request(self, worker):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(PATIENCE)
            client.connect(str(self.folder / f"{worker}.sock"))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with client.makefile("rb") as response:
                answer = json.loads(response.read().partition(b"\r\n\r\n")[2])
        assert answer["total"] == 300_000
        return answer

    def wait_for_compiled_code(self, worker, pid):
        def runs_compiled_code():
            answer = self.request(worker)
            assert answer["pid"] == pid, self.log()
            stats = answer["stats"]
            return stats["compiles"] and stats["call_entries"] + stats["osr_entries"]

        wait_for(runs_compiled_code, lambda: f"worker {worker} compiles nothing:\n{self.log()}")

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(PATIENCE) == 0, self.log()
        log = self.log()
        assert not re.search(TROUBLE, log), log
        assert "goodbye to uWSGI" in log, log
        for worker in WORKERS:
            assert log.count(f"worker {worker} buried") == 2, log


def serving(runner, flags, env):
    program = Path(sys.executable).with_name("uwsgi")
    assert program.exists(), "uWSGI is missing; `make test-python` or pip installs it"
    command = [program, "--master", "--need-app", "--disable-logging", *flags]
    # On a reload, pyuwsgi would follow the link to Python and so leave the environment.
    if importlib.util.find_spec("pyuwsgi"):
        command += ["--binary-path", sys.executable]
    command += ["--wsgi-file", runner.write(APPLICATION), "--workers", str(len(WORKERS))]
    command += ["--reload-mercy", str(MERCY), "--worker-reload-mercy", str(MERCY)]
    # With a socket for each worker, a request reaches the one that it is meant for.
    for index, worker in enumerate(WORKERS):
        command += ["--http-socket", f"{worker}.sock", "--map-socket", f"{index}:{worker}"]
    return started(command, runner.folder, runner.folder / "uwsgi.log", env)


@pytest.fixture(params=[[], ["--lazy-apps"]], ids=["preloaded", "lazy-apps"])
def flags(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["alone", "daemon"])
def compiling_pids(request, tmp_path):
    """If there is a daemon, a function that asks it which processes have compiled code."""
    if not request.param:
        yield None
        return
    jitd, log = os.environ["JITD_TEST_JITD"], tmp_path / "daemon.log"

    def ask():
        top = [jitd, "top", "--json", "--socket", "agent.sock"]
        listed = json.loads(subprocess.check_output(top, cwd=tmp_path, timeout=PATIENCE))
        return {process["pid"] for process in listed["processes"] if process["compiles"]}

    serve = [jitd, "serve", "--socket", "agent.sock", "--listen", "127.0.0.1:0"]
    with started([*serve, "--state-dir", "state"], tmp_path, log, {}):
        wait_for(lambda: "serving" in log.read_text(), log.read_text)
        yield ask


def test_stock_workers_reload_and_stop_without_being_killed(runner, flags):
    with serving(runner, flags, {}) as process:
        server = Server(process, runner.folder)
        for generation, end in (1, server.reload), (2, server.stop):
            pids = server.wait_for_workers(generation)
            answers = [server.request(worker) for worker in WORKERS]
            assert [(it["pid"], it["stats"]) for it in answers] == [(pid, None) for pid in pids]
            end()


def test_workers_compile_and_reload_and_stop_as_on_stock(runner, flags, compiling_pids):
    env = {"JITD_PYTHON": "1", "JITD": f"socket={runner.folder / 'agent.sock'}"}
    with serving(runner, flags, env) as process:
        server = Server(process, runner.folder)
        for generation, end in (1, server.reload), (2, server.stop):
            pids = server.wait_for_workers(generation)
            for worker, pid in zip(WORKERS, pids, strict=True):
                server.wait_for_compiled_code(worker, pid)
            if compiling_pids:
                wait_for(lambda pids=pids: compiling_pids() >= set(pids), compiling_pids)
            end()
