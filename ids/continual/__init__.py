"""FN-GNN and memory replay over a sequence of tasks."""
