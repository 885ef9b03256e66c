"""Convert wide-gamut and HDR colour, identified by ITU-T H.273 codes (CICP, nclx), to sRGB."""

from typing import NamedTuple

import numpy as np

from regio_indexer.arrays import Floats

SRGB_PRIMARIES = 1
LINEAR, PQ, HLG = 8, 16, 18

REFERENCE_WHITE_NITS = 203  # diffuse white in an HDR photo (ITU-R BT.2408)
HLG_PEAK_NITS, HLG_GAMMA = 1000, 1.2  # the reference display of ITU-R BT.2100
KNEE = 0.5  # linear values up to this fraction of white are never compressed
PEAK_PERCENTILE = 99  # light sources and specular highlights above this percentile may clip

_D65 = (0.3127, 0.3290)
_CHROMATICITIES = {  # x and y of red, green, blue and white; H.273, table 2
    1: [(0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65],
    4: [(0.670, 0.330), (0.210, 0.710), (0.140, 0.080), (0.310, 0.316)],
    5: [(0.640, 0.330), (0.290, 0.600), (0.150, 0.060), _D65],
    6: [(0.630, 0.340), (0.310, 0.595), (0.155, 0.070), _D65],
    7: [(0.630, 0.340), (0.310, 0.595), (0.155, 0.070), _D65],
    9: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65],
    11: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060), (0.314, 0.351)],
    12: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65],
    22: [(0.630, 0.340), (0.295, 0.605), (0.155, 0.077), _D65],
}
# H.273, table 3. Video transfer functions are treated as sRGB, as they are in browsers.
_GAMMAS = {4: 2.2, 5: 2.8, 17: 2.6}


class Cicp(NamedTuple):
    primaries: int
    transfer: int

    @property
    def is_srgb(self) -> bool:
        """An unspecified or unknown code point is treated as sRGB."""
        is_srgb_transfer = self.transfer not in (LINEAR, PQ, HLG, *_GAMMAS)
        has_known_primaries = self.primaries in _CHROMATICITIES
        return is_srgb_transfer and (self.primaries == SRGB_PRIMARIES or not has_known_primaries)


def to_srgb(code_values: Floats, cicp: Cicp) -> Floats:
    """Convert (height, width, 3) `code_values` in the colour space `cicp` to sRGB.

    Input and output range from 0 to 1, but input with the LINEAR transfer function may exceed 1.
    """
    to_xyz = _compute_xyz_matrix(cicp.primaries)
    linear_rgb = _apply_eotf(np.maximum(code_values, 0), cicp.transfer, luminance_weights=to_xyz[1])
    matrix = np.linalg.solve(_compute_xyz_matrix(SRGB_PRIMARIES), to_xyz)
    matrix /= matrix.sum(axis=1, keepdims=True)  # maps the source white point to that of sRGB
    linear_rgb = np.maximum(linear_rgb @ matrix.T.astype(np.float32), 0)
    if cicp.transfer in (LINEAR, PQ, HLG):
        linear_rgb = compress_highlights(linear_rgb)
    linear_rgb = np.minimum(linear_rgb, 1)
    return np.where(
        linear_rgb <= 0.0031308, 12.92 * linear_rgb, 1.055 * linear_rgb ** (1 / 2.4) - 0.055
    )


def compress_highlights(linear_rgb: Floats) -> Floats:
    """Tone-map `linear_rgb` into the range 0 to 1, preserving hue. No-op if its peak is at most 1.

    Above KNEE this is equation 4 of Reinhard et al. (2002), which maps the peak to white.
    """
    max_channel = linear_rgb.max(axis=-1, keepdims=True)
    peak = float(np.percentile(max_channel, PEAK_PERCENTILE))
    if peak <= 1:
        return linear_rgb
    excess, peak_excess = np.maximum(max_channel - KNEE, 0) / (1 - KNEE), (peak - KNEE) / (1 - KNEE)
    compressed = KNEE + (1 - KNEE) * excess * (1 + excess / peak_excess**2) / (1 + excess)
    return np.asarray(linear_rgb * compressed / np.maximum(max_channel, KNEE))


def _apply_eotf(code_values: Floats, transfer: int, luminance_weights: Floats) -> Floats:
    """Convert `code_values` to linear display light, where 1 is reference white."""
    if transfer == LINEAR:
        return code_values
    code_values = np.minimum(code_values, 1)
    if transfer == PQ:  # BT.2100, table 4
        root = code_values ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        return np.asarray(ratio ** (8192 / 1305) * 10000 / REFERENCE_WHITE_NITS)
    if transfer == HLG:  # BT.2100, table 5
        high = (np.exp((code_values - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(code_values <= 0.5, code_values**2 / 3, high)
        gain = (scene @ luminance_weights)[..., None] ** (HLG_GAMMA - 1)
        return np.asarray(scene * gain * HLG_PEAK_NITS / REFERENCE_WHITE_NITS)
    if transfer in _GAMMAS:
        return code_values ** _GAMMAS[transfer]
    return np.where(
        code_values <= 0.04045, code_values / 12.92, ((code_values + 0.055) / 1.055) ** 2.4
    )


def _compute_xyz_matrix(primaries: int) -> Floats:
    x, y = np.transpose(_CHROMATICITIES.get(primaries, _CHROMATICITIES[SRGB_PRIMARIES]))
    xyz = np.array([x, y, 1 - x - y]) / y
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3]))
