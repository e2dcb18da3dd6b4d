"""Tables that are computed from another, and how they follow whatever happens to it."""
