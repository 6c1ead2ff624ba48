"""Results as Markdown."""

from itertools import chain


def print_table(header, rows):
    """Each row is printed as soon as it is known."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
