"""Reading images and writing results."""

from os import PathLike

type FilePath = str | PathLike[str]
