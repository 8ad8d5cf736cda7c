"""Items that are alike by the words and attributes of the item table."""
