"""Templates for the captions and errors of the page, the terminal and reports."""
