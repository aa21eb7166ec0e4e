"""The interleaving runner: head, base and reference take turns on the same cores."""
