"""Real games, from the client's logs and HSReplay files, by HearthSim's libraries. Needs the `replays` extra."""
