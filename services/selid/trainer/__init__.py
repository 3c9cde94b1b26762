"""Turns verdicts into published models."""
