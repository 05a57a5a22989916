"""The policy in plain words: `why`, `policy show`, `policy graph`, and what `stock` gives away."""
