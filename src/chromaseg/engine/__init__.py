"""The kernels that reduce, cluster and label colours."""

import numpy as np

# glibc returns freed memory to the system until it has seen a larger block freed. Until then every
# fit would fault its few megabytes of scratch space in again, which takes half as long as its work.
np.empty(16 << 20, np.uint8)
