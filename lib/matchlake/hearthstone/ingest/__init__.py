"""JSON snapshots, game logs and labels into the lake."""
