"""Asks for labels, joins verdicts to alerts, and writes prototypes and policy."""
