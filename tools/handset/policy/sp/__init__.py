"""Policy by path: the .sp language and its compiler. docs/path-policy.md is the reference."""
