"""The commands, and the command line that runs them."""
