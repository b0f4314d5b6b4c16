gpubatch_pytests(python)
