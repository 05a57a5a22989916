"""Policy by path: the .sp language and its compiler. See docs/reference/path-policy.md."""
