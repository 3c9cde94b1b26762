"""What the services keep in the log, and how they read it back."""
