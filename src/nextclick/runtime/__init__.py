"""A model in memory: a searcher that makes its lists, and a writer that changes it."""
