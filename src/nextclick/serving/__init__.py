"""HTTP, the durable click log, and the console."""
