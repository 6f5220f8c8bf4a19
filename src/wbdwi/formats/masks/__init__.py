"""Reading the masks that other programs save."""
