"""The front end for a browser: the page and its server. The routes are private to the page."""
