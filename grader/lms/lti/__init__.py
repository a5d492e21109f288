"""LTI 1.3, as a tool speaks it to an LMS. Nothing here stores anything or serves a page."""
