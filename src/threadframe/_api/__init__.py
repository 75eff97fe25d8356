"""The library's interface: `Analyst`, `ask_analyst`, and the services that the front ends call."""
