"""The training side of each kind of model: its network, its trainer and its export."""
