"""Where every launcher starts. Nothing else is imported until the host is known to be fit."""

import sys

from handset.host import support


def main() -> int:
    complaint = support.complaint()
    if complaint:
        print(f"handset: error: {complaint}", file=sys.stderr)
        # Lower codes of `run` are the guest command's own.
        return 255 if sys.argv[1:2] == ["run"] else 1
    from handset import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
