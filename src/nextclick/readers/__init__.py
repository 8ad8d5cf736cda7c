"""Files and frames become events or an item table."""
