"""Reads what keeps a subnet or a VPC from being deleted, and which of that is dead."""
