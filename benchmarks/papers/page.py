"""Writing tables into the page, between its marker comments."""

import re
from collections.abc import Iterable, Mapping

_BLOCK = re.compile(r"(<!-- begin (\S+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)


def table(rows: Iterable[Mapping[str, object]]) -> str:
    """Return a Markdown table whose header is the keys of the rows."""
    listed = list(rows)
    lines = [list(listed[0]), ["---"] * len(listed[0]), *(row.values() for row in listed)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def filled(page: str, blocks: Mapping[str, str]) -> str:
    """Replace the text of every block, so that no figure of an earlier run is left."""
    if odd := {match[2] for match in _BLOCK.finditer(page)} ^ set(blocks):
        raise ValueError(
            f"The page and the run differ in the blocks {', '.join(sorted(odd))}. "
            "Give each block a begin and an end comment."
        )
    return _BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}", page)
