"""`python -m factorsieve_adapters`, for where the `factorsieve` command is not on the path."""

import sys

from factorsieve_adapters.cli import main

if __name__ == "__main__":
    sys.exit(main())
