"""Renders Markdown as HTML."""

from markdown_it import MarkdownIt

from inputs import Step, words

STEPS = 60


def work(step: Step) -> object:
    chance = step.chance
    text = "\n".join(
        f"# {words(chance, 3)}\n\n"
        f"{words(chance, 20)} *{words(chance, 2)}* `{words(chance, 1)}` [a](http://x/{i})\n\n"
        f"- {words(chance, 5)}\n- **{words(chance, 2)}**\n  1. {words(chance, 4)}\n\n"
        f"> {words(chance, 9)}\n\n```\nx = {i}\n```\n"
        for i in range(150)
    )
    return MarkdownIt().render(text)
