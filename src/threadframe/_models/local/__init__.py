"""The model that runs in this process: fetching, converting and serving it."""
