"""Run the command line as `python -m oag`."""

import sys

from oag.cli.main import main

sys.exit(main())
