"""FN-GNN with memory replay: the studies `buffer`, `alpha` and `replay-search`."""
