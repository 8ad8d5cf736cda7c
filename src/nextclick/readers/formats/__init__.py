"""Files and frames of each format become a run of parts."""
