"""Placements, their experiments and their results."""

from nextclick.placements.placements import Placements

__all__ = ["Placements"]
