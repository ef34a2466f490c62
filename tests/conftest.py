import os

# Test processes already fill the cores, and idle BLAS threads would spin beside them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"
