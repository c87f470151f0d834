"""The rules for what an agent does, free of any framework."""
