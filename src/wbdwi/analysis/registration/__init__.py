"""The one deformable registration, on torch."""
