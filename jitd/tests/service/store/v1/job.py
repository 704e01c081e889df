"""For each number on stdin, calls both functions 200 times, and prints their results."""

import sys

import jitd


def triple(value):
    return value * 3


def negate(value):
    return -value


@jitd.off
def main():
    for line in sys.stdin:
        value = float(line) if "." in line else int(line)
        for _ in range(200):
            tripled, negated = triple(value), negate(value)
        print(tripled, negated, flush=True)


main()
