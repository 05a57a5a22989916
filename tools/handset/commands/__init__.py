"""One module a verb, each with `add_arguments(parser)` and `main(args, options)`."""
