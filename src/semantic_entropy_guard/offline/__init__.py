"""Scores whole files of recorded answers, in this process or on Ray."""
