"""The default store: one SQLite file in the home folder."""
