"""The machine code. `cache` loads it; the other modules are imported only to build it."""
