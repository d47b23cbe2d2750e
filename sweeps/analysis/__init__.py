"""What the results say: statistics, and the sentences made of them."""
