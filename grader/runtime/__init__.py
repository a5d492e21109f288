"""The untrusted side: everything here runs in the same process as a notebook."""
