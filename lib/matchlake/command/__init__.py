"""The command line: finding a job, reading its arguments, and printing its result."""
