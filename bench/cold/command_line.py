"""A command-line tool: builds a large parser, reads a configuration, does one small job."""

import argparse
import configparser
import json
import logging
import sys

NOUNS = ["image", "network", "node", "secret", "service", "volume"]
VERBS = ["create", "inspect", "list", "remove", "update"]
COMMAND = ["--verbose", "volume", "create", "logs", "cache", "--label", "tier=2"]
CONFIGURATION = """
[DEFAULT]
root = /srv

[volume]
path = %(root)s/volumes
replicas = 3
"""


def add_options(parser: argparse.ArgumentParser, noun: str) -> None:
    parser.add_argument("names", nargs="*", help=f"the name of each {noun}")
    parser.add_argument("--label", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--timeout", type=float, default=30.0, help="in seconds")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", choices=["json", "table"], default="json")
    output.add_argument("--quiet", action="store_true", help="print names only")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cluster")
    parser.add_argument("--verbose", action="store_true")
    nouns = parser.add_subparsers(dest="noun", required=True)
    for noun in NOUNS:
        verbs = nouns.add_parser(noun).add_subparsers(dest="verb", required=True)
        for verb in VERBS:
            add_options(verbs.add_parser(verb, help=f"{verb} a {noun}"), noun)
    return parser


def main() -> None:
    args = build_parser().parse_args(COMMAND)
    level = logging.INFO if args.verbose else logging.WARNING
    logging.basicConfig(stream=sys.stdout, level=level)
    configuration = configparser.ConfigParser()
    configuration.read_string(CONFIGURATION)
    labels = dict(label.split("=") for label in args.label)
    for name in args.names:
        logging.getLogger(args.noun).info("%s %s", args.verb, name)
        record = {"name": name, "labels": labels, **configuration[args.noun]}
        print(json.dumps(record, indent=2, sort_keys=True))


main()
