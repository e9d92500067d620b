"""The Python interface. Its keywords are the config's keys, and are checked in the same way."""
