"""Data checks, for any game: Great Expectations suites, profiles and shift."""
