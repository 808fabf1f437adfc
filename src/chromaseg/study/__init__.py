"""Whole folders: one model, a set of files for each image, and one table and report."""
