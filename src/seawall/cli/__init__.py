"""The commands: arguments, progress and exit codes. Each imports its work when it runs, so that --help is quick."""

from seawall.cli._app import main

__all__ = ["main"]
