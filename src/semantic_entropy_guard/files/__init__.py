"""Reads users' files one row at a time, naming the line of any row that can't be read."""
