"""Makers' product exports, each described by one small table."""
