"""The errors that rrfd raises for bad input. All are ``ValueError``."""


class ImageError(ValueError):
    """One image cannot be used; the message names the image, the cause and the fix."""


class FormatError(ValueError):
    """A saved file is damaged, is not an rrfd file, or comes from a newer release."""
