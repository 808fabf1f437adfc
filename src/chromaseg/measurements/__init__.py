"""Numbers from labels: by class, by object and by border."""
