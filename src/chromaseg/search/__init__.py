"""Choosing for the user: comparing configurations, choosing k, presets and teaching."""
