"""Building pmtrace, and recording persistent-memory programs with it."""
