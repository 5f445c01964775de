"""`Device`, which owns state and runs programs, and its two hosts: the driver's process, and Ray actors."""
