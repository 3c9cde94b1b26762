"""The analyst's page and the HTTP API."""
