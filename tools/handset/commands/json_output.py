"""`--json`: one document on standard output."""

import argparse
import json


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def emit(command: str, ok: bool, **fields: object) -> None:
    print(json.dumps({"format": 1, "command": command, "ok": ok, **fields}, indent=2))
