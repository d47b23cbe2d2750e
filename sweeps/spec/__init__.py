"""What is asked for: options, plug-ins, and a study as plain data."""
