"""The compiled inner loops. They check no bounds: their callers in the parent package do."""
