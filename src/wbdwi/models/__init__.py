"""Networks, inference, model cards and the bundled weights."""
