"""Proxies for the objects that stay in a notebook's process, and the calls that reach them.

`conversation` makes the calls and builds the proxies. The other files know nothing of it.
"""
