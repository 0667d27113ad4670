"""Scene JSON: finding and parsing a file, reading it into a world, writing a world out, and the schema."""
