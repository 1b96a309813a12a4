"""Turns tags, failed deletes and unused placeholders into proposals for the engine."""
