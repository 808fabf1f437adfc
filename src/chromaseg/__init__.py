"""Segment colour and stain images by k-means, and measure the result."""
