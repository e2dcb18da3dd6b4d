"""One Delta table: its definition, its log, its files, and the one reader and one writer of it."""
