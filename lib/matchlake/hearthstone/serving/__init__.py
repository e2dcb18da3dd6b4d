"""Win probabilities for records and files, with no Spark and no write."""
