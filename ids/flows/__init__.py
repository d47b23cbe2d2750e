"""Flow records: formats, reading, splits, feature encoding and the traffic simulator."""
