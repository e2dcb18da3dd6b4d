"""Files into tables, for any game: find them, read their records, set aside duplicates and rejects, commit."""
