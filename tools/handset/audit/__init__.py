"""`handset audit`: what a subverted daemon could do, tried in a real boot."""
