"""Each file in `programs` prints the same with the JIT as without.

Its functions that are named `hot_…` must get compiled.
"""

import re
from pathlib import Path

import pytest

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
MODES = [",verify", ",deopt-every=7", ",invalidate-every=50,no=inline"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program_means_the_same(runner, program, mode):
    run = runner.same(str(program), options="sync,threshold=20" + mode)
    assert (run.status, run.err) == (0, "") and run.out
    hot = re.findall(r"^(?:async )?def (hot_\w+)", program.read_text(), re.MULTILINE)
    assert hot
    run.assert_compiled(*hot)
