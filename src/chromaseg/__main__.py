"""``python -m chromaseg``, for where the command is not on the path."""

from chromaseg.cli import main

main()
