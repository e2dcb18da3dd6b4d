"""File intake, validity and shift checks, for both games."""
