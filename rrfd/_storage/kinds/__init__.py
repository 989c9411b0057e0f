"""A module for each kind of saved file. Its ``KIND`` says how to pack and unpack the state."""
