"""Choose between the commands and the window, before Qt is imported."""

import gc
import sys


def main() -> int:
    from obverse.engine.cli import commands

    arguments = commands.parse(sys.argv[1:])
    if arguments.command is not None:
        gc.set_threshold(100_000)  # at the usual 700, a quarter of the time to import the libraries goes on collecting
        return commands.execute(arguments)

    from obverse.gui.shell.application import open_window

    return open_window(arguments.study)


if __name__ == "__main__":
    sys.exit(main())
