"""Alert triage that learns from a few hundred analyst verdicts."""
