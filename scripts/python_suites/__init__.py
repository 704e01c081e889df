"""Runs other projects' test suites with and without jitd, and compares the outcome of each test.

Our own tests hold only the code that we thought of. These suites hold other people's, and a low
threshold gets nearly all of it compiled. Some of their tests fail on stock CPython too, so the
reference is a run without the JIT, and not a pass.

A suite is cut into batches of files. A driver runs each batch in a process of its own and keeps a
journal, from which a crash or a hang is traced to its test.
"""
