"""The page, tables, figures and terminal output of any study. It names no method."""
