"""The sections of the page. Each turns parts of the analysis into blocks, and skips what has no data."""
