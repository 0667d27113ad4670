"""Whom a thing may hit: the trees that find its neighbours, and the filter."""
