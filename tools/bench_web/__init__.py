"""How fast the dashboard answers on a large synthetic project, and beside LLVM LNT."""
