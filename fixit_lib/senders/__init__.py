"""Email and SMS providers, the webhook and Teams."""
