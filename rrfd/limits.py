"""The stated limits. Input past one is refused before anything is allocated for it."""

MIN_SIDE = 8
MAX_SIDE = 1 << 17
MAX_PIXELS = 1 << 30
MAX_CHANNELS = 16
