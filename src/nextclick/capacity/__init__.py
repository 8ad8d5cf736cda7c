"""Maximum capacities on any weighted edges.

A path's capacity is its lightest edge. The capacity of two items is that of their best path.
"""

from nextclick.capacity.structures import Buckets, Forest, Graph, dijkstra

__all__ = ["Buckets", "Forest", "Graph", "dijkstra"]
