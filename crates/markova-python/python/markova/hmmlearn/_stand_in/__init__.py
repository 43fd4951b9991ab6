"""`install` puts this folder first on the search path, which spawned processes inherit."""
