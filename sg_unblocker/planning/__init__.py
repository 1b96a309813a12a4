"""Decides what to do, from a snapshot and the policy alone. Nothing here calls AWS."""
