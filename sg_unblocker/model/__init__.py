"""The frozen domain types that every other package speaks in."""
