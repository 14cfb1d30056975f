"""`python -m samediff` is the `samediff` command."""

import sys

from samediff.cli import main

if __name__ == "__main__":
    sys.exit(main())
