"""The `wbdwi` command."""
