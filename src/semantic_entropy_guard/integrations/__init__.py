"""The only code, with guard.py, that knows a framework."""
