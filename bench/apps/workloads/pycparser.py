"""Parses C, and writes it out again."""

from pycparser import c_generator, c_parser

from inputs import Step

STEPS = 30


def work(step: Step) -> object:
    text = "".join(
        f"struct s{i} {{ int a; char *b[4]; }}; static int f{i}(struct s{i} *p, int n) {{"
        f" int t = {step.chance.randrange(99)}; for (int i = 0; i < n; i++) {{"
        " if (p[i].a > t && p->b[1]) t += p[i].a * 2; else t--; } return t; }\n"
        for i in range(130)
    )
    return c_generator.CGenerator().visit(c_parser.CParser().parse(text))
