"""Answers again with other evidence. Live traffic and the audit both go through here."""
