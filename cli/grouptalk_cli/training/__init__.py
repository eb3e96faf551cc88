"""The two ways of `grouptalk train`: in this process, or as a job on a server."""
