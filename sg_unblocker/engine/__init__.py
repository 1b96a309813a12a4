"""Inspects, applies and reconciles. Every write to a target account starts in `writer`."""
