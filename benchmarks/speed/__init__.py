"""The sections of docs/speed.md. Each `measure` gives a table for each install that it times."""
