"""Reads and checks what an audit is given, before anything is paid for."""
