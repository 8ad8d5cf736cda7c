"""Clicks as dense integers: sessions, postings and counts that can grow, shrink and be saved."""
