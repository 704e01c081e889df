"""Renders reStructuredText as HTML."""

from docutils.core import publish_string

from inputs import Step, words

STEPS = 24


def work(step: Step) -> object:
    chance = step.chance
    text = "\n".join(
        f"Part {i}\n========\n\n{words(chance, 30)} *{words(chance, 2)}* ``x``\n\n"
        f"- {words(chance, 6)}\n- {words(chance, 6)}\n\n"
        f".. note:: {words(chance, 8)}\n\n::\n\n  x = {i}\n"
        for i in range(90)
    )
    return publish_string(text, writer="html5")
