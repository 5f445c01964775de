"""Machine code for hot loops, by way of LLVM. `kernels/hot.py` decides when, and nothing loads this before then."""
