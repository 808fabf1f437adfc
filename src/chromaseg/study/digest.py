"""What the records of a study's images say of it as a whole."""

import math
import zlib
from collections import Counter

from chromaseg.image import PIXELS, ValueRange
from chromaseg.study.ledger import Record
from chromaseg.study.starting import TABLES


class Digest:
    """Takes one record at a time, and keeps little more of each than its name."""

    def __init__(self) -> None:
        self.columns: dict[str, dict[str, None]] = {name: {"image": None} for name in TABLES}
        self.ranges = Counter[ValueRange]()
        self.spacings: set[tuple[float, ...]] = set()
        self.replaced: set[float] = set()
        """The files' own pixel sizes, where another was given."""
        self.twins: list[str] = []
        """The images whose files are the same as an earlier one's."""
        self._named: dict[str, str] = {}
        self._units: set[tuple[str, bool | None]] = set()
        self.excluded = 0
        """How many images have exclusions."""
        self.unmarked = 0
        """How many images have objects from before there was ``on_edge``."""
        self.stamps = 0
        """A checksum that changes when an image is done again."""

    def add(self, record: Record, usual: ValueRange) -> None:
        """Take in a record. One without a value range was read on the ``usual`` one."""
        for name in TABLES:
            self.columns[name] |= dict.fromkeys(record[name][0] if record[name] else ())
        self.ranges[tuple(record.get("value_range", usual))] += 1
        if spacing := record.get("spacing"):
            self.spacings.add(tuple(spacing))
            if not math.isclose(
                own := (record.get("own_spacing") or spacing)[-1], spacing[-1], rel_tol=0.01
            ):
                self.replaced.add(float(f"{own:.3g}"))
        for row in record["measurements"][:1]:
            self._units.add((row["unit"], record.get("volume")))
        name, (content, *_) = record["image"], record.get("contents") or [None]
        if content and (first := self._named.setdefault(content, name)) != name:
            self.twins.append(f"{name} of {first}")
        _image, _regions, exclusions, *_ = record["stamp"]
        self.excluded += exclusions is not None
        self.unmarked += bool(record.get("object_columns"))
        self.stamps = zlib.crc32(str(record["stamp"]).encode(), self.stamps)

    @property
    def units(self) -> set[str]:
        """Those of the areas and volumes. Pixels are told from voxels where there are both."""
        both = {(PIXELS, False), (PIXELS, True)} <= self._units
        return {unit for unit, _ in self._units} | ({f"{PIXELS} of a volume"} if both else set())
