"""JSEG's J measure: the spatial separation of colour classes (Deng and Manjunath, 2001)."""

import numba
import numpy as np

from regio_indexer.arrays import Bytes, Floats


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_j_image(class_map: Bytes, radius: int) -> Floats:
    """Return J = (S_T - S_W) / S_W in the square window around each pixel, clipped to the image.

    S_T is the total scatter of the pixel positions and S_W their within-class scatter. J is near 0
    in uniform colour or texture, and high on a boundary. Running sums of each class's count and
    coordinates make the cost independent of `radius`.
    """
    height, width = class_map.shape
    class_count = int(class_map.max()) + 1
    # Per column and class, over the window's rows: the pixel count and the sum of y.
    column_counts, column_sum_y = (
        np.zeros((width, class_count), np.int32),
        np.zeros((width, class_count), np.int32),
    )
    counts, sum_x, sum_y = (
        np.zeros(class_count, np.int32),
        np.zeros(class_count, np.int32),
        np.zeros(class_count, np.int32),
    )
    image = np.empty((height, width), np.float32)
    for y in range(-radius, height):
        for row, sign in ((y + radius, 1), (y - radius - 1, -1)):
            if 0 <= row < height:
                for x in range(width):
                    column_counts[x, class_map[row, x]] += sign
                    column_sum_y[x, class_map[row, x]] += sign * row
        if y < 0:
            continue
        top, bottom = max(y - radius, 0), min(y + radius, height - 1)
        counts[:], sum_x[:], sum_y[:] = 0, 0, 0
        for x in range(-radius, width):
            for column, sign in ((x + radius, 1), (x - radius - 1, -1)):
                if 0 <= column < width:
                    for c in range(class_count):
                        counts[c] += sign * column_counts[column, c]
                        sum_x[c] += sign * column * column_counts[column, c]
                        sum_y[c] += sign * column_sum_y[column, c]
            if x < 0:
                continue
            left, right = max(x - radius, 0), min(x + radius, width - 1)
            centre_x, centre_y = np.float32((left + right) / 2), np.float32((top + bottom) / 2)
            between_scatter = np.float32(0)
            for c in range(class_count):
                pixel_count = np.float32(counts[c])
                dx = np.float32(sum_x[c]) - pixel_count * centre_x
                dy = np.float32(sum_y[c]) - pixel_count * centre_y
                between_scatter += (dx * dx + dy * dy) / max(pixel_count, np.float32(1))
            window_width, window_height = right - left + 1, bottom - top + 1
            total_scatter = (
                window_width * window_height * (window_width**2 + window_height**2 - 2) / 12
            )
            image[y, x] = between_scatter / max(total_scatter - between_scatter, 1.0)
    return image
