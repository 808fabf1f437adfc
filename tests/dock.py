"""Working the dock in tests."""

from oracles import BLUE, BROWN, WHITE, stripes

IMAGE = stripes(BROWN, BLUE, WHITE, noise=3)


def run(widget):
    widget.main.segment_button.native.click()
    widget.wait()
    return widget.layer


def cells(table, column):
    return [table.item(row, column).text() for row in range(table.rowCount())]
