"""Turns, tables and numbers as people see them. Front ends and exports share these writers."""
