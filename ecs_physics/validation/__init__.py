"""The rules for all that users give, and the errors that name what is wrong with it."""
