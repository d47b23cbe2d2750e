"""Reading and preparing each dataset once."""
