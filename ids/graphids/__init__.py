"""GraphIDS (Guerra et al., 2025): a Transformer that reconstructs benign flows' embeddings."""
