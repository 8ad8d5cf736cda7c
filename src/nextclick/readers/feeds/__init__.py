"""The parts of a product feed become an item table."""
