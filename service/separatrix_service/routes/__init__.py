"""The routes. Each is a few lines: storage is the record's work, and computing a helper's."""
