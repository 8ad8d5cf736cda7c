"""A session-based recommender that learns from every click."""
