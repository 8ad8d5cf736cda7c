"""The default model: many signals from neighbouring sessions, ranked by a small network."""
