"""Agents, workflows of agents, and their tools."""
