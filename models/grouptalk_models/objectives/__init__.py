"""Terms that training adds to the likelihood of the captions."""
