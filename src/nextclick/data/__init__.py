"""Files and frames become one validated table of clicks."""
