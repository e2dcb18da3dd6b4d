"""Where files can live: a disk, S3, and other object stores."""
