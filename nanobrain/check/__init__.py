"""Checking gradients: against closed forms, finite differences and a student's answer."""
