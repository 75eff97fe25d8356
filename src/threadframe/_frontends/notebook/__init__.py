"""The front end for Jupyter and IPython."""
