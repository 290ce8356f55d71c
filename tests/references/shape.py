"""The convolution counts of the shape method, one filter at a time."""

import numpy as np


def count_passes(curve, channels, dilations, taps, thresholds):
    counts = []
    for group, (channel, dilation) in enumerate(zip(channels, dilations, strict=True)):
        for heavy, levels in zip(taps[group], thresholds[group], strict=True):
            weights = np.zeros(8 * dilation + 1)
            weights[::dilation] = -1
            weights[heavy * dilation] = 2
            output = np.correlate(np.pad(curve[channel], 4 * dilation), weights) / 3
            counts += [np.count_nonzero(output > level) for level in levels]
    return np.array(counts)
