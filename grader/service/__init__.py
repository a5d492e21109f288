"""Taking hand-ins from the store to warm engines. Nothing here knows of HTTP."""
