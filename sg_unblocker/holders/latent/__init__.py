"""What names a group without blocking its deletion, and breaks afterwards."""

from sg_unblocker.holders.latent.search import SOURCES, find_latent

__all__ = ["SOURCES", "find_latent"]
