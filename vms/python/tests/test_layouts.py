"""The check of CPython's private layouts, and the search for those that move between releases."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent.with_name("csrc")
CHECKS = [SOURCES / "compatibility.c", SOURCES / "places.c"]
RUNTIME, INTERPRETER = "internal/pycore_runtime_structs.h", "internal/pycore_interp_structs.h"

# A header, and the declaration that gets a new field in front of it.
FOUND_MOVES = [
    (RUNTIME, r"struct \w+ ref_tracer;"),
    (RUNTIME, r"struct \w+ static_objects;"),
    (INTERPRETER, r"_PyFrameEvalFunction eval_frame;"),
    (INTERPRETER, r"struct _py_object_state object_state;"),
    (INTERPRETER, r"PyObject \*common_consts\["),
    ("internal/pycore_global_strings.h", r"STRUCT_FOR_ID\(__class__\)"),
]
THREAD_MOVE = ("cpython/pystate.h", r"\};\n\n+/\* other API")

# These also have a word of the complaint.
REFUSED_MOVES = [
    (INTERPRETER, r"uint8_t active_func_watchers;", "active_func_watchers"),
    (INTERPRETER, r"_Py_GlobalMonitors monitors;", "monitors"),
    ("internal/pycore_freelist_state.h", r"struct _Py_freelist ints;", "object_state"),
    ("internal/pycore_instruments.h", r"_Py_LocalMonitors active_monitors;", "monitoring data"),
    ("internal/pycore_tstate.h", r"uintptr_t c_stack_top;", "c_stack_top"),
    ("internal/pycore_dict.h", r"Py_ssize_t dk_nentries;", "dict keys"),
    ("internal/pycore_dict.h", r"uint8_t valid;", "inline values"),
    ("internal/pycore_range.h", r"long step;", "range iterator"),
    ("internal/pycore_moduleobject.h", r"PyObject \*md_dict;", "module"),
]

# Prints the complaint, or else each place relative to the runtime.
ASK = """
import ctypes, sys
check = ctypes.PyDLL("./check.so")
check.jitd_check_layouts.restype = check.jitd_check_monitoring.restype = ctypes.c_char_p
sys.monitoring.use_tool_id(3, "check")
monitoring = ctypes.py_object(sys.monitoring)
complaint = check.jitd_check_layouts() or check.jitd_check_monitoring(monitoring, 3)
runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
places = [*(ctypes.c_ssize_t * 6).in_dll(check, "jitd_places")]
for name in "jitd_global_monitors", "jitd_free_ints", "jitd_free_tuples":
    places.append(ctypes.c_ssize_t.in_dll(check, name).value)
print(complaint or ("found", [place - runtime for place in places]))
"""


def compile_with(headers, *arguments):
    command = ["cc", "-fPIC", "-DNDEBUG", f"-I{headers}", f"-I{headers}/internal", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def answer_of_check(runner, headers):
    """Builds the check against these headers, and runs it on this CPython."""
    compile_with(headers, "-shared", *CHECKS, "-o", runner.folder / "check.so")
    run = runner.python("-c", ASK)
    assert (run.err, run.status) == ("", 0)
    return run.out.strip()


def insert(headers, header, declaration, field="void *added;"):
    text, count = re.subn(declaration, rf"{field} \g<0>", (headers / header).read_text())
    assert count == 1
    (headers / header).write_text(text)


@pytest.fixture
def headers(tmp_path):
    return shutil.copytree(sysconfig.get_path("include"), tmp_path / "include")


def move(headers, moves):
    for index, (header, declaration) in enumerate(moves):
        insert(headers, header, declaration, f"void *added{index};")


def test_fields_that_move_between_releases_are_found_in_their_real_places(runner, headers):
    real = answer_of_check(runner, headers)
    move(headers, [*FOUND_MOVES, THREAD_MOVE])
    assert "found" in real and answer_of_check(runner, headers) == real


def test_no_other_code_depends_on_where_those_fields_are(headers):
    others = set(SOURCES.glob("*.c")) - {*CHECKS, SOURCES / "layout.c"}
    before = {path: compile_with(headers, "-S", "-o-", path) for path in others}
    move(headers, FOUND_MOVES)
    assert [it.name for it in others if compile_with(headers, "-S", "-o-", it) != before[it]] == []


@pytest.mark.parametrize(("header", "declaration", "word"), REFUSED_MOVES)
def test_any_other_field_that_has_moved_is_named(runner, headers, header, declaration, word):
    insert(headers, header, declaration)
    assert word in answer_of_check(runner, headers)


def test_a_field_that_has_moved_too_far_is_named(runner, headers):
    insert(headers, INTERPRETER, r"_PyFrameEvalFunction eval_frame;", "char added[4096];")
    assert "eval_frame" in answer_of_check(runner, headers)


def test_the_check_names_each_field_of_the_runtime_the_interpreter_and_the_thread():
    owners = r"_PyRuntime\.|(?:interp|interpreter|State_\w+\(\)|tstate|thread)->"
    offsets = r"OFFSET\(\w+, (?:PyThreadState|_PyThreadStateImpl), "
    uses = re.compile(rf"(?:{owners}|{offsets})(\w+)")
    used = {name for path in SOURCES.rglob("*.[ch]") for name in uses.findall(path.read_text())}
    assert "_finalizing" in used
    assert used - {name for path in CHECKS for name in uses.findall(path.read_text())} == set()
