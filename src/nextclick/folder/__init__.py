"""A served folder is a fitted base plus a log, and opens as one model.

docs/architecture.md names the function that enforces each of its rules.
"""
