"""What a fit of the inner-product method leaves for prediction."""

import numpy as np

from shoal.methods.inner_product.refined import Representatives

InnerProductModel = Representatives | np.ndarray  # The patent's model is its (k, width) axes.
