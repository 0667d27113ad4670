"""The components: each one's row, its class and its rules, and what the larger ones need beside that."""
