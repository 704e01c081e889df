"""Expands, integrates and factors expressions, with SymPy's cache emptied at each step."""

import sympy

from inputs import Step

STEPS = 24

x, y, z = sympy.symbols("x y z")


def work(step: Step) -> object:
    sympy.core.cache.clear_cache()
    a = step.chance.randrange(2, 9)
    return str(
        [
            sympy.expand((a + x + y + z) ** 7),
            sympy.integrate(x**2 * sympy.sin(a * x), x),
            sympy.factor(x**6 - a**6),
            sympy.series(sympy.exp(a * x) * sympy.cos(x), x, 0, 5),
        ]
    )
