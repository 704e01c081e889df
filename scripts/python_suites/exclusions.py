"""The tests that may give another result with the JIT, each with the reason.

Only a test that asserts a detail of CPython's implementation belongs here. It still runs, and must
not crash or hang.
"""

SPECIALIZED = "it asserts a specialized instruction, and jitd's events keep code from specializing"
STALE_ERROR = "CPython 3.14.8 leaves an error set, and only an unspecialized call then fails"

EXCLUSIONS = {
    "test.test_bytes.ByteArrayTest.test_mod_bytes_lookup_error": STALE_ERROR,
    "test.test_bytes.BytesTest.test_mod_bytes_lookup_error": STALE_ERROR,
    "test.test_monitoring.ExceptionMonitoringTest.test_no_unwind_for_shim_frame": SPECIALIZED,
}
