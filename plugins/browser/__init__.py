"""Pages served on loopback: the server, and `marl play ui=browser`."""
