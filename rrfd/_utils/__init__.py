"""What every layer needs: errors, limits, array types, argument checks, threads and text."""
