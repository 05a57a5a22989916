"""Lets `python -m handset` run the tool."""

import sys

from handset.cli import main

sys.exit(main())
