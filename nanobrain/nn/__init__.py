"""Modules, losses, optimisers and model files, built on the core."""
