"""Turns tags, failed deletes and unused placeholders into requests. None of them changes a job."""
