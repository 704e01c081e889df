"""Writes records as YAML and reads them back, with PyYAML's pure Python classes."""

import yaml

from inputs import Step, records

STEPS = 30


def work(step: Step) -> object:
    text = yaml.dump(records(step.chance, 300), Dumper=yaml.SafeDumper)
    return yaml.load(text, Loader=yaml.SafeLoader)
