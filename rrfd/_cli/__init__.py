"""The ``rrfd`` command."""
