"""Each model is a typed config and a kernel that scores items for one session."""
