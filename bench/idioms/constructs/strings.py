"""String methods, formatting and regular expressions."""

import re

from constructs.samples import WORDS

NAME = re.compile(r"[a-z]+")


def idiom_string_methods(n: int) -> None:
    for i in range(n):
        word = WORDS[i & 7]
        word.startswith("s") or word.strip().lower()[1:] == "x"


def idiom_f_string(n: int) -> None:
    for i in range(n):
        f"{WORDS[i & 7]}={i}"


def idiom_regex_match(n: int) -> None:
    for i in range(n):
        NAME.match(WORDS[i & 7]).end()  # type: ignore[union-attr]
