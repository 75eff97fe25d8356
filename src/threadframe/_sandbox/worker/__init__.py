"""The worker's side of the sandbox, which runs each cell in a process of its own.

A stored variable may be a pickle that names one of these modules, so they keep their names.
"""
