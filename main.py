"""Start Obverse from a checkout."""

import sys

from obverse.gui.launch import main

if __name__ == "__main__":
    sys.exit(main())
