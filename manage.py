#!/usr/bin/env python3
"""The same commands as `paceline`, Django's own among them."""

import sys

from paceline.cli import main

if __name__ == "__main__":
    sys.exit(main())
