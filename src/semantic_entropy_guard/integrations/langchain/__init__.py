"""The guard in LangChain and LangGraph."""
