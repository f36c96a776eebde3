"""Model files: writing and reading them. docs/files.md describes the format."""
