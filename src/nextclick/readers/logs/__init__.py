"""The parts of a log become a checked batch of events."""
