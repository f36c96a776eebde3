"""Checking gradients, and putting them into words."""
