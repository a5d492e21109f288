"""Reports as files, pages and terminal text."""
