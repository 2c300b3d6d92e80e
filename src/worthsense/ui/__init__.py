"""The local web page: a process of its own, which asks the daemon through its socket."""
