"""One module for each app, named for its library, so that a run imports no other library.

A module sets itself up on import. `work(step)` does one step and returns a result whose `repr` is
the same in every run, and `STEPS` is the number of steps at scale 1.
"""
