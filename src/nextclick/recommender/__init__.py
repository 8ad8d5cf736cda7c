"""The public object: ids in and out, repeats, filters and fill."""
