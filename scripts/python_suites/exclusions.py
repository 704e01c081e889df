"""The tests that may give another result with the JIT, each with the reason.

Only a test that asserts a detail of CPython's implementation belongs here. It still runs, and must
not crash or hang.
"""

SPECIALIZED = "it asserts a specialized instruction, and jitd's events keep code from specializing"

EXCLUSIONS = {
    "test.test_monitoring.ExceptionMonitoringTest.test_no_unwind_for_shim_frame": SPECIALIZED,
}
