"""The layouts of public data sets, analytics tools and shops."""
