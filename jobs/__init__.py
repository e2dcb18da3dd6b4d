"""One job a file. Each runs under spark-submit, from the CLI, or as a function."""
