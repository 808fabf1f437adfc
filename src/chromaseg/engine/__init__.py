"""The k-means engine: reduce pixels to weighted colours, cluster those, and label the pixels."""
