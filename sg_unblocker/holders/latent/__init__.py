"""What names a group without blocking its deletion, and breaks afterwards."""

from sg_unblocker.holders.latent.search import SOURCES, clients_for, find_latent

__all__ = ["SOURCES", "clients_for", "find_latent"]
