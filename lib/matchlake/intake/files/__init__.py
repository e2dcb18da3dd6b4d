"""Input files: finding them, dealing them out to tasks, and getting at their bytes."""
