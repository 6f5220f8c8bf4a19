"""Training and scoring the marrow network."""
