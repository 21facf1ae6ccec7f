"""`marl evaluate replay=FILE.html`: some episodes as one page, to step through."""
