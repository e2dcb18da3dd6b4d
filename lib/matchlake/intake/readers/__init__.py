"""One reader for each kind of file that both games take. Spark's own skip some files and misread others in silence."""
