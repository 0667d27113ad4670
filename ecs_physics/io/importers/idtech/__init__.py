"""The maps and collision models of id Software's engines."""
