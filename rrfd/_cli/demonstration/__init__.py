"""What ``rrfd demo`` shows: its simulated material, its three jobs and its figure."""
