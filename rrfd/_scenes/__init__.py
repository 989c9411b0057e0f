"""Large images: one walk over their tiles and cells, and the windows and maps that use it."""
