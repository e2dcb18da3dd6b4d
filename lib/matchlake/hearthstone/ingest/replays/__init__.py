"""Real games, from Power.log and HSReplay files, by HearthSim's libraries. Needs the `replays` extra."""
