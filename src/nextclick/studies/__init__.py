"""The experiments of the two source papers, on any log. Each returns a `Document`."""

from nextclick.studies.coldstart import coldstart
from nextclick.studies.growth import capacity
from nextclick.studies.paper import candidates, overall
from nextclick.studies.similarity import similarity

__all__ = ["candidates", "capacity", "coldstart", "overall", "similarity"]
