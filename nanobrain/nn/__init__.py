"""Modules, losses and optimisers, built on the core."""
