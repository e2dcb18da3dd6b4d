"""The Spark session, tables, files, runs and stored models that every job shares."""
