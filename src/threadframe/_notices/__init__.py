"""Notices and common errors as data, and their sentences in English and Korean.

notice.py has the record and the template that makes one. Each other module holds the templates of one part of
the program.
"""
