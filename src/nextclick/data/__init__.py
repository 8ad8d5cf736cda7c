"""The event batch, ids, time and splits. Nothing here opens a file."""
