"""The worker's own Python and packages, and setting them up. Nothing here needs the Slicer application."""
