"""What lets a saved model of any kind learn more, and shows that it lost nothing by it."""
