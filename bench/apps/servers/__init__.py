"""The servers that compare_servers.py measures, and what they serve."""
