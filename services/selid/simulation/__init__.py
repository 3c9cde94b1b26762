"""Labelled alerts replayed through the product, with their labels as the analyst."""
