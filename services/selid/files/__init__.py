"""Users' files as streams of records."""
