"""The selid command."""
