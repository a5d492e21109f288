"""The trusted side: start, confine, limit, question and end a notebook's process."""
