"""Stored weights put to use: a text or a menu continued, and a series' next rows."""
