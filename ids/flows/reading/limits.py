"""Sizes far above any flow file's. Past them a file is refused before it fills the memory."""

COLUMNS = 2_000
LINE_BYTES = 1 << 20
LINES_ABOVE_HEADER = 100
UNPACKED_RATIO = 200  # flow files shrink 5 to 30 times
UNPACKED_ALLOWANCE = 256 << 20  # below this many bytes, any ratio will do
